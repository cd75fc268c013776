package replica

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/bridge"
	"lull.dev/lull/internal/stored/declaration"
)

// CallWebhooks has the copy call those of the objects' webhooks that an operator serves. It needs [Options.Webhooks].
func (r *Replica) CallWebhooks(ctx context.Context, operator declaration.Operator, objects []objectfile.Object, dial bridge.Dial) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", r.plane.Path(egressSocket))
	if err != nil {
		return err
	}
	// The address only has to fit the certificate, since every call leaves through the socket.
	b := bridge.Bridge{Operator: operator, Address: "127.0.0.1"}
	b.Certificate, b.Key = r.KeyPair()
	if err := b.Serve(r.ctx, egress{listener}, dial); err != nil {
		return err
	}
	for _, object := range objects {
		twin := b.Twin(object.Unstructured)
		if twin == nil {
			continue
		}
		res, err := r.resolveKind(ctx, twin.GroupVersionKind())
		if err == nil {
			_, err = r.patch(ctx, res, twin, types.ApplyPatchType, twin.Object)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", object.Position, err)
		}
	}
	return nil
}

// egress is the proxy through which the copy's API server makes all its calls. Whichever host one asks for, it gets the bridge.
type egress struct{ net.Listener }

func (e egress) Accept() (net.Conn, error) {
	conn, err := e.Listener.Accept()
	if err == nil {
		// A connection that has failed ends in its handshake.
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	}
	return conn, err
}

// muted gives a stored configuration with its webhooks muted.
func muted(stored []byte) ([]byte, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(stored); err != nil {
		return nil, err
	}
	bridge.Mute(object)
	return object.MarshalJSON()
}
