// Package command is the command line for any list of functions: flags and
// printing, and no logic.
package command
