// Package sandbox runs a program that can reach one address, and none of the user's credentials.
package sandbox

// Program is what to run, and all that it is given.
type Program struct {
	// Command is the program and its arguments. A name with no slash is looked for in
	// the PATH of Env, or without a Root in this process's.
	Command []string
	// Launcher, if set, is a program of this machine and its arguments. It is what
	// starts, in a Root too, with Command after those arguments.
	Launcher []string
	// Env is its whole environment, but for a HOME and a PATH if it has none.
	Env map[string]string
	// Root is a folder that holds an unpacked image, which the program cannot change.
	// Without one it sees this machine's system and the working directory, read-only.
	Root string
	// Dir is its working directory in Root.
	Dir string
	// Files are placed at these absolute paths, over whatever is there.
	Files map[string][]byte
	// Folders exist, and are writable. So is /tmp. What is written goes with the sandbox.
	Folders []string
}
