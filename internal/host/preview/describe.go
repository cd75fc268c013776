package preview

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/service"
)

// Describe has a program that calls adapt.NewManager print what it watches. It runs as
// in a plan, since its main function may write before lull has a say. warnings are its own.
func (op Operator) Describe(ctx context.Context, o Options) (description json.RawMessage, warnings []string, _ error) {
	op.Timeout, op.Settle = cmp.Or(op.Timeout, DefaultTimeout), cmp.Or(op.Settle, DefaultSettle)
	if _, err := op.prepare(ctx, &o); err != nil {
		return nil, nil, err
	}
	s, err := o.start(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer s.Stop()
	program, _, err := op.program(ctx, s, nil, o.Namespace)
	if err != nil {
		return nil, nil, err
	}
	program.Env[service.RunVariable] = "describe"
	ran, err := op.runOnce(ctx, s, program, o)
	if err != nil {
		return nil, nil, err
	}
	secrets, err := s.secrets(ctx, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	// Its log is in the same stream, and no line of that is a lone brace.
	output := append([]byte("\n"), ran.log.tail...)
	at := bytes.LastIndex(output, []byte("\n{\n"))
	if at < 0 || json.NewDecoder(bytes.NewReader(output[at:])).Decode(&description) != nil {
		return nil, nil, secrets.Error(errors.New("it printed no declaration: " + cmp.Or(ran.ended, "check that it calls adapt.NewManager")))
	}
	for line := range bytes.Lines(output) {
		if bytes.HasPrefix(line, []byte("warning: ")) {
			warnings = append(warnings, redact.Text(secrets.Text(string(bytes.TrimSpace(line)))))
		}
	}
	return description, warnings, nil
}
