package function

import "context"

// SkipSettled is the Lap of a sweep that judges every key from a few lists, and
// hands to reconcile, which reads afresh, only the keys that are not settled.
// So calls grow with pages, and no write rests on a list that may be old.
//
// settled is the whole pass of a key that it skips: it must repeat that key's
// warnings and timers on the Pass that it is given.
func SkipSettled(keys []string, settled func(ctx context.Context, pass *Pass, key string) (bool, error), reconcile Reconciler) Lap {
	return Lap{
		Keys: keys,
		Reconcile: func(ctx context.Context, pass *Pass, key string) error {
			skip, err := settled(ctx, pass, key)
			if skip || err != nil {
				return err
			}
			return reconcile(ctx, pass, key)
		},
	}
}
