// Package operate reads and steers an installation: status, doctor, replay and
// uninstall. It imports base, runtime and install.
package operate
