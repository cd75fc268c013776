// Package scaffold is `lull create`: it writes a new module that holds one
// function. The module is the folder myfunction, which is compiled, linted and
// tested like any other code, with its name and import path replaced.
package scaffold
