package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// patience is how long a registry may say nothing. A download that moves may take any time.
var patience = 20 * time.Second

var errSilent = errors.New("it does not answer")

const orArchive = "or name an archive from `docker save` in its place"

// repository is a store in a registry.
type repository struct {
	name      name.Repository
	puller    *remote.Puller
	anonymous bool
}

func pull(ctx context.Context, text string) (*contents, error) {
	reference, err := name.ParseReference(text)
	if err != nil {
		return nil, errors.New("it is neither a file nor a reference such as registry.example.com/operator:v1")
	}
	from := &repository{name: reference.Context()}
	login, err := authn.Resolve(ctx, authn.NewMultiKeychain(authn.DefaultKeychain, podmanKeychain{}), from.name)
	if err != nil {
		return nil, fmt.Errorf("reading your login for %s: %w", from.name.RegistryStr(), err)
	}
	from.anonymous = login == authn.Anonymous
	if from.puller, err = remote.NewPuller(remote.WithAuth(login), remote.WithUserAgent("lull")); err != nil {
		return nil, err
	}
	data, err := from.get(ctx, reference)
	if err != nil {
		return nil, err
	}
	return choose(ctx, from, data, 0)
}

func (r *repository) manifest(ctx context.Context, digest v1.Hash) ([]byte, error) {
	return r.get(ctx, r.name.Digest(digest.String()))
}

func (r *repository) get(ctx context.Context, reference name.Reference) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	found, err := r.puller.Get(ctx, reference)
	if err != nil {
		return nil, r.explain(ctx, err, reference.Identifier())
	}
	return found.Manifest, nil
}

func (r *repository) blob(ctx context.Context, digest v1.Hash) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &download{
		cancel:  cancel,
		silence: time.AfterFunc(patience, func() { cancel(errSilent) }),
		explain: func(err error) error { return r.explain(ctx, err, digest.String()) },
	}
	defer body.silence.Stop()
	found, err := r.puller.Layer(ctx, r.name.Digest(digest.String()))
	if err == nil {
		body.from, err = found.Compressed()
	}
	if err != nil {
		defer cancel(nil)
		return nil, body.explain(err)
	}
	return body, nil
}

// download is a blob whose reads fail when the registry falls silent.
type download struct {
	from    io.ReadCloser
	silence *time.Timer
	cancel  context.CancelCauseFunc
	explain func(error) error
}

func (d *download) Read(buffer []byte) (int, error) {
	d.silence.Reset(patience)
	defer d.silence.Stop()
	n, err := d.from.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.explain(err)
	}
	return n, err
}

func (d *download) Close() error {
	defer d.cancel(nil)
	return d.from.Close()
}

// explain names the cause of a failure to get a tag or a digest.
func (r *repository) explain(ctx context.Context, err error, identifier string) error {
	host := r.name.RegistryStr()
	if cause := context.Cause(ctx); errors.Is(cause, errSilent) {
		return fmt.Errorf("%s has not answered for %s: check your network, %s", host, patience, orArchive)
	} else if cause != nil {
		return cause
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		switch refusal.StatusCode {
		case http.StatusNotFound:
			return fmt.Errorf("%s has no such tag or image: %q in %s", host, identifier, r.name.RepositoryStr())
		case http.StatusUnauthorized, http.StatusForbidden:
			// Registries do not tell a stranger whether a repository exists.
			if r.anonymous {
				return fmt.Errorf("you are not logged in to %s, and the image is private or does not exist: run `docker login %[1]s` or `podman login %[1]s`", host)
			}
			return fmt.Errorf("%s refused your login, or the image does not exist: check its name, or run `docker login %[1]s` again", host)
		case http.StatusTooManyRequests:
			return fmt.Errorf("%s is limiting your pulls: log in, try later, %s", host, orArchive)
		}
		return fmt.Errorf("%s answered %d: %q", host, refusal.StatusCode, refusal.Error())
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("cannot reach %s (%w): check your network, %s", host, network.Err, orArchive)
	}
	return fmt.Errorf("pulling from %s: %w", host, err)
}
