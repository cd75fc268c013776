// Package command is the command line for any list of functions: flags and
// printing, and no logic. It imports every group but bundled.
package command
