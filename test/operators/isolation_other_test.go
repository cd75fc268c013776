//go:build !linux

package operators

import "errors"

// Neither is called, since the sandbox's check fails first.

func runIsolated() int      { return 1 }
func furnishNetwork() error { return errors.ErrUnsupported }
