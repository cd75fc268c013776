package installed

import (
	"context"
	"fmt"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
)

// EditRecords changes the records of functions, and returns the names of those
// it changed. It reads them all first, so a wrong name changes none. With
// onlyPresent, a function that is not installed is passed over.
func EditRecords(ctx context.Context, runtime engine.Runtime, functions []*function.Function, onlyPresent bool, edit func(*record.Record)) (edited []string, err error) {
	records := map[string]record.Stored{}
	for _, fn := range functions {
		switch stored, err := record.Read(ctx, runtime.Cluster, runtime.Namespace, fn.Name); {
		case err != nil:
			return nil, err
		case stored.Lease != nil:
			records[fn.Name] = stored
		case !onlyPresent:
			return nil, fmt.Errorf("%s has no Lease in the namespace %s: pass -n, or apply its manifests", fn.Name, runtime.Namespace)
		}
	}
	if len(records) == 0 {
		return nil, (&Site{Runtime: runtime}).RequireAny()
	}
	var errs []error
	for _, fn := range functions {
		if stored, found := records[fn.Name]; found {
			if err := stored.Update(ctx, runtime.Cluster, edit); err != nil {
				errs = append(errs, err)
			} else {
				edited = append(edited, fn.Name)
			}
		}
	}
	return edited, function.Join(errs...)
}
