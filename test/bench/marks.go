package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
)

// marks follows how many pods of the failing node are marked. Every contender
// is timed by this one watch, and none by its own word.
type marks struct {
	watch.Interface
	counts chan markCount
}

type markCount struct {
	marked int
	at     time.Time
}

func (c *cluster) watchMarks(ctx context.Context) (*marks, error) {
	client, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	offloadedPods := client.Resource(pods)
	// Not by node: the server gives such a watch a buffer too small for a burst.
	options := metav1.ListOptions{LabelSelector: markLabel + "=true"}
	list, err := offloadedPods.List(ctx, options)
	if err != nil {
		return nil, err
	}
	options.ResourceVersion = list.ResourceVersion
	m := &marks{counts: make(chan markCount, 16*podsPerVirtual)}
	m.Interface, err = offloadedPods.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(m.counts)
		steps, marked := map[watch.EventType]int{watch.Added: 1, watch.Deleted: -1}, len(list.Items)
		for event := range m.ResultChan() {
			if step := steps[event.Type]; step != 0 {
				marked += step
				m.counts <- markCount{marked, time.Now()}
			}
		}
	}()
	return m, nil
}

// reach gives the first time after since at which the count came to marked.
func (m *marks) reach(ctx context.Context, since time.Time, marked int) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	for {
		select {
		case count, open := <-m.counts:
			if !open {
				return time.Time{}, errors.New("the watch on the marks has ended")
			}
			if count.marked == marked && count.at.After(since) {
				return count.at, nil
			}
		case <-ctx.Done():
			return time.Time{}, fmt.Errorf("wait until %d pods are marked: %w", marked, ctx.Err())
		}
	}
}

// time gives the milliseconds from the start of cause until the count is marked.
func (m *marks) time(ctx context.Context, marked int, cause func() error) (float64, error) {
	began := time.Now()
	if err := cause(); err != nil {
		return 0, err
	}
	reached, err := m.reach(ctx, began, marked)
	return milliseconds(reached.Sub(began)), err
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
