package kube

import (
	"encoding/base64"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/base/redact"
)

func (k Kind) isSecret() bool { return k.Group == "" && k.Plural == Secrets.Plural }

// Secrets masks the values of the Secrets that the invocation has read or written.
// lull does that to its changes, notes, Events, errors and log. Call Learn on it
// for a secret that comes from elsewhere, and Text before you put a text in a status.
func (c *Client) Secrets() *redact.Secrets {
	if c == nil {
		return nil
	}
	return &c.journal.secrets
}

// learn notes the values of any Secrets, since the function may copy them anywhere.
func (r Resource[T]) learn(c *Client, objects ...*T) {
	if !r.isSecret() {
		return
	}
	for _, object := range objects {
		root, _ := treeOf(object) // What has no JSON is neither read nor sent.
		c.Secrets().LearnObject(root)
	}
}

// maskRefusal edits the server's answer, in which validation, a webhook or a policy
// may quote a value. A refusal goes to the log, the record and an Event.
func (c *Client) maskRefusal(err error) error {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	failure.ErrStatus.Message = c.Secrets().Text(failure.ErrStatus.Message)
	if details := failure.ErrStatus.Details; details != nil {
		for i, cause := range details.Causes {
			details.Causes[i].Message = c.Secrets().Text(cause.Message)
		}
	}
	return err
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
