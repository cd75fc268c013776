package kube

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/base/redact"
)

// minSecretBytes keeps a value such as "1" from garbling a message.
const minSecretBytes = 4

func (k Kind) isSecret() bool { return k.Group == "" && k.Plural == Secrets.Plural }

// hidingValues keeps a Secret's values out of the errors of send. A webhook or a
// policy may quote them, and a refusal goes to the log, the record and an Event.
func (r Resource[T]) hidingValues(send sendFunc, objects ...*T) sendFunc {
	if !r.isSecret() {
		return send
	}
	return func(ctx context.Context, dryRun bool) ([]byte, error) {
		body, err := send(ctx, dryRun)
		failure, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			return body, err
		}
		mask := maskerOf(objects)
		failure.ErrStatus.Message = mask.Replace(failure.ErrStatus.Message)
		if details := failure.ErrStatus.Details; details != nil {
			for i, cause := range details.Causes {
				details.Causes[i].Message = mask.Replace(cause.Message)
			}
		}
		return nil, err
	}
}

// maskerOf masks each value as it is, in base64 and as Go would quote it.
func maskerOf[T any](secrets []*T) *strings.Replacer {
	var forms []string
	for _, secret := range secrets {
		root, _ := treeOf(secret) // It was encoded to be sent.
		foldStringData(root)
		for _, value := range subtree(root, "data") {
			encoded, _ := value.(string)
			plain, _ := base64.StdEncoding.DecodeString(encoded) // What does not decode is masked as it is.
			quoted := strconv.Quote(string(plain))
			forms = append(forms, encoded, strings.TrimSpace(string(plain)), quoted[1:len(quoted)-1])
		}
	}
	// The longest comes first, since one value may begin with another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		if len(form) >= minSecretBytes {
			pairs = append(pairs, form, redact.Mask)
		}
	}
	return strings.NewReplacer(pairs...)
}

// foldStringData does to a Secret what the server does on a write.
func foldStringData(root tree) {
	for key, value := range subtree(root, "stringData") {
		if subtree(root, "data") == nil {
			root["data"] = tree{}
		}
		text, _ := value.(string)
		subtree(root, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	delete(root, "stringData")
}
