package operators

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// move is something that a user or a kubelet does. Whatever is random in it has been
// drawn already, so it does the same to any cluster in the same state.
type move struct {
	name string
	do   func(context.Context, client.Client, snapshot) error
	// unwatched marks a move that none of the operator's watches reports. Only a
	// resync or a restart finds it.
	unwatched bool
	// timed marks a move that sets a timer.
	timed bool
}

// action draws the moves of one kind of change to a set, which they leave running.
type action func(r *rand.Rand, set *unstructured.Unstructured) []move

// steps plays several sets side by side: each step has the next move of every set.
// Each of the operator's actions is dealt to one of the sets, and that rounds times.
func (o *operator) steps(seed uint64, sets, rounds int) (steps [][]move) {
	r := rand.New(rand.NewPCG(seed, 0))
	hands := make([][]action, sets)
	for range rounds {
		first := r.IntN(sets)
		for i, drawn := range r.Perm(len(o.actions)) {
			set := (first + i) % sets
			hands[set] = append(hands[set], o.actions[drawn])
		}
	}
	for _, history := range o.histories(r, hands) {
		for i, m := range history {
			if i == len(steps) {
				steps = append(steps, nil)
			}
			steps[i] = append(steps[i], m)
		}
	}
	return setUnwatchedApart(steps)
}

// setUnwatchedApart gives each unwatched move a step of its own, so that its sweep
// does not do the work of another move's events.
func setUnwatchedApart(steps [][]move) (apart [][]move) {
	for _, step := range steps {
		var watched []move
		for _, m := range step {
			if m.unwatched {
				apart = append(apart, []move{m})
			} else {
				watched = append(watched, m)
			}
		}
		if len(watched) > 0 {
			apart = append(apart, watched)
		}
	}
	return apart
}

// lifeOf creates a set, and then takes each action.
func lifeOf(r *rand.Rand, set *unstructured.Unstructured, actions []action) []move {
	moves := []move{{name: "create " + set.GetName(), do: func(ctx context.Context, c client.Client, _ snapshot) error {
		return c.Create(ctx, set.DeepCopy(), client.FieldValidation(metav1.FieldValidationStrict))
	}}}
	for _, act := range actions {
		moves = append(moves, act(r, set)...)
	}
	return moves
}

func parse(format string, args ...any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), object); err != nil {
		panic(err)
	}
	return object
}

func edit(verb string, set *unstructured.Unstructured, patch client.Patch) move {
	return move{name: verb + " " + set.GetName(), do: func(ctx context.Context, c client.Client, _ snapshot) error {
		return c.Patch(ctx, set.DeepCopy(), patch)
	}}
}

func jsonPatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, format, args...))
}

// deleteSet ends a history, in the background or in the foreground.
func deleteSet(r *rand.Rand, set *unstructured.Unstructured) move {
	return deleteWith(set, oneOf(r, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground))
}

func deleteWith(set *unstructured.Unstructured, policy metav1.DeletionPropagation) move {
	return move{name: "delete " + set.GetName(), do: func(ctx context.Context, c client.Client, _ snapshot) error {
		return c.Delete(ctx, set.DeepCopy(), client.PropagationPolicy(policy))
	}}
}

// toOne does something to one of the candidates that a snapshot has.
func toOne(r *rand.Rand, name string, candidates func(snapshot) snapshot, do func(context.Context, client.Client, client.Object) error) move {
	drawn := r.Int()
	return move{name: name, do: func(ctx context.Context, c client.Client, s snapshot) error {
		among := candidates(s)
		if len(among) == 0 {
			return errors.New("there is none")
		}
		return do(ctx, c, among[drawn%len(among)].DeepCopyObject().(client.Object))
	}}
}

func deleteChild(ctx context.Context, c client.Client, child client.Object) error {
	return c.Delete(ctx, child, client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// deleteService takes a Service away. It has no label, so only its owner reference says whose it was.
func deleteService(r *rand.Rand, set *unstructured.Unstructured) []move {
	services := func(s snapshot) snapshot {
		return s.where(func(object client.Object) bool {
			return is[*corev1.Service](object) && strings.HasPrefix(object.GetName()+"-", set.GetName()+"-")
		})
	}
	return []move{toOne(r, "delete a Service of "+set.GetName(), services, deleteChild)}
}

func failPod(ctx context.Context, c client.Client, pod client.Object) error {
	return c.Status().Patch(ctx, pod, podStatus(corev1.PodFailed, 0))
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
