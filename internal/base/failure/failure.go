// Package failure tells what kind an error is, even if it is joined from several,
// and makes one of a panic.
package failure

import "errors"

// Split takes err apart at every join, and sorts the branches by whether they are
// or wrap an error that matches. errors.Is and errors.As stop at the first match.
//
// matches is called for each error on the way down, and must not unwrap it.
func Split(err error, matches func(error) bool) (matching, others []error) {
	if err == nil {
		return nil, nil
	}
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		if matches(inner) {
			return []error{err}, nil
		}
		if joined, ok := inner.(interface{ Unwrap() []error }); ok {
			for _, branch := range joined.Unwrap() {
				yes, no := Split(branch, matches)
				matching, others = append(matching, yes...), append(others, no...)
			}
			return matching, others
		}
	}
	return nil, []error{err}
}

// All reports whether every branch of err matches, as [Split] judges them. It is true for nil.
func All(err error, matches func(error) bool) bool {
	_, others := Split(err, matches)
	return len(others) == 0
}
