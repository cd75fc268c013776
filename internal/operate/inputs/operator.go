package inputs

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/runtime/report"
)

// PlanOperator previews a program that no lull.yaml names.
func (in Inputs) PlanOperator(ctx context.Context, operator preview.Operator, apply []objectfile.Object, namespace string) (report.Report, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return report.Of(nil), fmt.Errorf("%.70q cannot be the name of a namespace", namespace)
	}
	cluster, err := in.RESTConfig(ctx)
	if err != nil {
		return report.Of(nil), err
	}
	return operator.Plan(ctx, preview.Options{Cluster: cluster, Apply: apply, Namespace: namespace, Progress: in.Progress})
}

// Variables reads the values of --env. An error shows none, since it may be a secret.
func Variables(pairs []string) (map[string]string, error) {
	variables := map[string]string{}
	for i, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("--env number %d is not of the form NAME=VALUE", i+1)
		}
		variables[name] = value
	}
	return variables, nil
}
