package ownership

// The label on everything that lull installs or makes for itself. Knative copies it
// from a Service's template to its Deployments and pods.
const (
	PartOfLabel = "app.kubernetes.io/part-of"
	PartOf      = "lull"
)

// IsOwn reports whether an object with these labels is part of lull. Such objects
// change whenever a function runs or fails, so none may wake one or be in its sweep.
func IsOwn(labels map[string]string) bool { return labels[PartOfLabel] == PartOf }
