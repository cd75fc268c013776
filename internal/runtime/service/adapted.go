package service

import "lull.dev/lull/shared/function"

// The variables that only a program with adapt.NewManager reads.
const (
	RunVariable    = "LULL_RUN"
	OutputVariable = "LULL_OUTPUT"
	SkipVariable   = "LULL_SKIP"
)

// OperatorVariables describes those variables, for the reference.
func OperatorVariables() []function.Setting {
	return []function.Setting{
		{Variable: RunVariable, Help: "plan, describe, serve, sweep or webhooks. Without it, the program runs on plain controller-runtime"},
		{Variable: OutputVariable, Help: "json or yaml, for plan and sweep. Without it they print text"},
		{Variable: SkipVariable, Key: "env", Help: "webhooks, runnables or both: what runs elsewhere, and so need not be refused"},
	}
}
