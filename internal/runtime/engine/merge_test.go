package engine

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/sources"
)

func TestRequestsShareOnlyAPassThatBeginsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m merger
		release, answers := make(chan struct{}), make(chan string, 10)
		request := func(ctx context.Context, name string, id scopedKey) {
			go func() {
				result, err := m.join(ctx, id, sources.Hint{ID: name}, func(hints []sources.Hint) (Result, error) {
					<-release
					return Result{Function: fmt.Sprint(hints[0].ID, "+", len(hints)-1)}, nil
				})
				answers <- fmt.Sprint(name, ":", result.Function, ":", err != nil)
			}()
			synctest.Wait()
		}
		impatient, hangUp := context.WithCancel(t.Context())
		request(t.Context(), "first", scopedKey{key: "k"})
		request(impatient, "impatient", scopedKey{key: "k"})
		request(t.Context(), "third", scopedKey{key: "k"})
		request(t.Context(), "plan", scopedKey{key: "k", dryRun: true})
		request(t.Context(), "other", scopedKey{key: "j"})
		hangUp()
		synctest.Wait()
		close(release)
		synctest.Wait()
		require.ElementsMatch(t,
			[]string{"first:first+0:false", "impatient::true", "third:impatient+1:false", "plan:plan+0:false", "other:other+0:false"},
			[]string{<-answers, <-answers, <-answers, <-answers, <-answers})
		require.Empty(t, m.waiting)
	})
}
