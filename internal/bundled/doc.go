// Package bundled holds all else that names one of the five functions: the demo,
// the simulation of EC2 and the generator of their files. Neither a function nor
// another group imports it.
package bundled
