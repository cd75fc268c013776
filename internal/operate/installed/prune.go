package installed

import (
	"context"
	"fmt"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/kube"
)

// Prune deletes the [Drift.Leftovers], rights before policies. It refuses until the
// file is applied, with any image, since it could take what a running function needs.
func (in *Installation) Prune(ctx context.Context, mode kube.Mode) (engine.Result, error) {
	const refusal = "so nothing was removed: apply the file first, and pass the flags that it was rendered with"
	result := engine.Result{Function: "prune"}
	drift, err := in.Drift(ctx)
	switch {
	case err != nil:
		return result, err
	case len(drift.Changed) > 0:
		return result, fmt.Errorf("%s is installed otherwise than the file says, %s", drift.Changed[0], refusal)
	case len(drift.Missing) > 0:
		return result, fmt.Errorf("the cluster lacks the %s, %s", drift.Missing[0], refusal)
	case len(drift.Behind) > 0:
		return result, fmt.Errorf("the Service of %s is not the one that the file renders, %s", drift.Behind[0], refusal)
	}
	client := in.Cluster.NewClient(mode)
	for _, object := range drift.Leftovers {
		// One at a time, so that a policy outlasts the rights that it narrows.
		if err = object.remove(ctx, client, "the file no longer renders it"); err != nil {
			break
		}
	}
	result.Changes = client.Changes()
	return result, err
}
