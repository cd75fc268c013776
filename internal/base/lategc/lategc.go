// Package lategc moves the first collection of a program that imports it from 4 MiB of
// heap to 6. A small wake then has none, and is spared the collector's tables,
// which take more memory than it would free.
//
// A call in main would come too late, since the packages that lull links fill the
// usual first heap as they start. This one imports so little that it starts before them.
package lategc

import (
	"os"
	"runtime"
	"runtime/debug"
)

const firstPercent = 150

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	runtime.AddCleanup(new([32]byte), func(usual int) {
		// The source chooses a percentage of its own.
		if chosen := debug.SetGCPercent(usual); chosen != firstPercent {
			debug.SetGCPercent(chosen)
		}
	}, debug.SetGCPercent(firstPercent))
}
