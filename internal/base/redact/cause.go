package redact

import "strings"

// Cause is [Clip] of an error's first line. What follows that is for the log.
func Cause(err error, size int) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return Clip(line, size)
}
