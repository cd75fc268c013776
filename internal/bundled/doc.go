// Package bundled holds all else that names one of the five functions: the demo,
// the simulation of EC2, `lull guard` and the generator of their files. No other
// group imports it.
package bundled
