package main

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strconv"
)

// meter is the control plane's own count of its work.
type meter struct {
	calls float64
	// sent is the MiB of pods and nodes in answers and watches, and stored the MiB put into etcd.
	sent, stored float64
	// cpu is in ms, of kube-apiserver and etcd together.
	cpu float64
}

func (c *cluster) readMeter(ctx context.Context) (meter, error) {
	server, err := c.core.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return meter{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/metrics", nil)
	if err != nil {
		return meter{}, err
	}
	response, err := c.store.client.Do(request)
	if err != nil {
		return meter{}, err
	}
	defer response.Body.Close()
	etcd, err := io.ReadAll(response.Body)
	const cpu = `process_cpu_seconds_total`
	return meter{
		calls:  sum(server, `apiserver_request_total\{.*\}`),
		sent:   sum(server, `apiserver_(?:response|watch_events)_sizes_sum\{.*\bresource="(?:pods|nodes)".*\}`) / (1 << 20),
		stored: sum(etcd, `etcd_debugging_mvcc_total_put_size_in_bytes`) / (1 << 20),
		cpu:    1000 * (sum(server, cpu) + sum(etcd, cpu)),
	}, err
}

// sum adds up the series that match, in Prometheus' text format.
func sum(metrics []byte, series string) (total float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+series+` (\S+)$`).FindAllSubmatch(metrics, -1) {
		value, _ := strconv.ParseFloat(string(match[1]), 64) // The format has only numbers there.
		total += value
	}
	return total
}

// metered gives what the control plane did while do ran.
func (c *cluster) metered(ctx context.Context, do func() error) (meter, error) {
	if err := c.collectGarbage(ctx); err != nil {
		return meter{}, err
	}
	before, err := c.readMeter(ctx)
	if err == nil {
		err = do()
	}
	if err != nil {
		return meter{}, err
	}
	after, err := c.readMeter(ctx)
	return meter{after.calls - before.calls, after.sent - before.sent, after.stored - before.stored, after.cpu - before.cpu}, err
}
