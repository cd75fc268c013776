package service

// The variables of a process that runs an operator.
const (
	// AccountVariable names a folder with the pod's token, ca.crt and namespace. Where it is set,
	// [InClusterDir] is an empty volume, which lull fills so that it leads to the proxy.
	AccountVariable = "LULL_ACCOUNT"
	// ReportVariable tells adapt.NewManager that lull reads the program's log. Users do not set it.
	ReportVariable = "LULL_REPORT"
	// LeastSleepVariable scales an operator's pace down, for tests.
	LeastSleepVariable = "LULL_LEAST_SLEEP"
)

// InClusterDir is where every client looks for its pod's credentials.
const InClusterDir = "/var/run/secrets/kubernetes.io/serviceaccount"
