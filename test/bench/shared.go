package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// One source serves many teams' functions. Each watches a kind of its own, and
// pods, nodes or another built-in kind.
const (
	sharedFunctions = 50
	customKinds     = 14
	objectsPerKind  = 200
	teamsNamespace  = "teams"
	// sharedNamespace keeps these declarations from the other parts' source.
	sharedNamespace = "lull-shared"
)

// childKinds need no field but a name.
func childKinds() []kube.Kind {
	return []kube.Kind{
		kube.ConfigMaps.Kind, kube.Secrets.Kind,
		{Version: "v1", Name: "ServiceAccount", Plural: "serviceaccounts", Namespaced: true},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Name: "Role", Plural: "roles", Namespaced: true},
	}
}

func customKind(number int) kube.Kind {
	name := fmt.Sprintf("Team%cWidget", 'A'+number%customKinds)
	return kube.Kind{Group: "teams.example.com", Version: "v1", Name: name, Plural: strings.ToLower(name) + "s", Namespaced: true, Custom: true}
}

func teamName(number int) string { return fmt.Sprint("team-", number) }

// teamWatches gives one function in five every pod of the cluster: half of them
// a field, and half any change with labels and owners, as an operator has.
func teamWatches(number int) []function.Watch {
	all := []function.Action{function.Add, function.Update, function.Delete}
	second := function.Watch{Kind: childKinds()[number%len(childKinds())], Fields: []string{function.AnyChange}, Metadata: true}
	switch number % 10 {
	case 0:
		second.Kind = kube.Pods.Kind
	case 1:
		second = function.Watch{Kind: kube.Pods.Kind, Fields: []string{"status.phase"}, KeyFields: []string{"spec.nodeName"}}
	case 2, 3:
		second = function.Watch{Kind: kube.Nodes.Kind, Fields: []string{"status.conditions[type=Ready].status"}}
	case 4:
		second.Kind, second.OwnedBy = kube.Pods.Kind, customKind(number)
	}
	second.On = all
	return []function.Watch{{Kind: customKind(number), On: all, Fields: []string{"spec"}}, second}
}

// measureSharedSource takes the peak of a source that lists, and then passes a
// change on to every function.
func (c *cluster) measureSharedSource(ctx context.Context, into *sourceResults) error {
	teams, err := c.installTeams(ctx)
	if err != nil {
		return err
	}
	heard := &audience{}
	broker := httptest.NewServer(heard)
	defer broker.Close()
	source, err := teams.startSource(ctx, broker.URL)
	if err != nil {
		return err
	}
	defer source.stop()
	if err := heard.awaitAll(ctx, sources.PingType); err != nil {
		return err
	}
	err = inParallel(ctx, 0, c.nodes, func(ctx context.Context, node int) error {
		return function.Join(c.heartbeat(ctx, node), c.updatePodStatus(ctx, node, 0))
	})
	if err != nil {
		return err
	}
	for number := range customKinds {
		if err := c.applyTeamObject(ctx, customKind(number), "late"); err != nil {
			return err
		}
	}
	if err := heard.awaitAll(ctx, sources.ObjectType(function.Add, false)); err != nil {
		return err
	}
	// A ping does not wait for a slow list, but a pod's event does.
	if err := heard.await(ctx, delivered{teamName(0), sources.ObjectType(function.Update, false)}); err != nil {
		return err
	}
	kinds := sets.New[kube.Kind]()
	for _, fn := range teams.install.Selected {
		for _, watch := range fn.Spec.Watches {
			kinds.Insert(watch.Kind)
		}
	}
	into.Kinds = len(kinds)
	into.SharedMemory, err = source.memory(peak)
	return err
}

// installTeams applies the functions' manifests, and fills their kinds.
func (c *cluster) installTeams(ctx context.Context) (*cluster, error) {
	var known []*function.Function
	for number := range sharedFunctions {
		d := declaration.Declaration{Name: teamName(number), Watches: teamWatches(number)}
		known = append(known, d.Function())
	}
	file := config.Default()
	file.Namespace, file.Mode = sharedNamespace, "apply"
	install, err := file.Resolve(known, nil, nil)
	if err != nil {
		return nil, err
	}
	if err := runner.InstallStandIns(ctx, c.Config, install); err != nil {
		return nil, err
	}
	teams, err := c.beside(ctx, install)
	if err != nil {
		return nil, err
	}
	if err := c.applier.Apply(ctx, []byte("{apiVersion: v1, kind: Namespace, metadata: {name: "+teamsNamespace+"}}")); err != nil {
		return nil, err
	}
	kinds := childKinds()
	for number := range customKinds {
		kinds = append(kinds, customKind(number))
	}
	err = inParallel(ctx, 0, len(kinds)*objectsPerKind, func(ctx context.Context, i int) error {
		return c.applyTeamObject(ctx, kinds[i%len(kinds)], fmt.Sprint("object-", i))
	})
	return teams, err
}

// applyTeamObject gives each object labels of its own, which the source cannot share.
func (c *cluster) applyTeamObject(ctx context.Context, kind kube.Kind, name string) error {
	document := fmt.Appendf(nil, "apiVersion: %s\nkind: %s\nmetadata: {namespace: %s, name: %s, labels: {app.kubernetes.io/instance: %[4]s}}\n",
		kind.APIVersion(), kind.Name, teamsNamespace, name)
	if kind.Custom {
		document = append(document, "spec: {replicas: 3, image: registry.example.com/shop/checkout}\n"...)
	}
	return c.applier.Apply(ctx, document)
}

// audience is a Broker that notes which functions have had each type of event.
type audience struct{ seen sync.Map }

type delivered struct{ function, eventType string }

func (a *audience) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	a.seen.Store(delivered{r.Header.Get("Ce-" + sources.FunctionExtension), r.Header.Get("Ce-Type")}, true)
}

func (a *audience) awaitAll(ctx context.Context, eventType string) error {
	for number := range sharedFunctions {
		if err := a.await(ctx, delivered{teamName(number), eventType}); err != nil {
			return err
		}
	}
	return nil
}

func (a *audience) await(ctx context.Context, wanted delivered) error {
	return await(ctx, wanted.eventType+" for "+wanted.function, func(context.Context) (bool, error) {
		_, found := a.seen.Load(wanted)
		return found, nil
	})
}
