// Package operate reads and steers an installation: which settings hold for a
// command, and status, history, doctor, forecast, replay, pause and uninstall.
package operate
