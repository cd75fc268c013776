package child

import (
	"slices"
	"strings"
)

// maxComplaintBytes holds a long error and its stack trace.
const maxComplaintBytes = 32 << 10

// Complaint keeps the end of a child's standard error. Read it only once the
// child has ended.
type Complaint struct {
	tail  []byte
	isCut bool
}

func (c *Complaint) Write(data []byte) (int, error) {
	c.tail = append(c.tail, data...)
	c.isCut = c.isCut || len(c.tail) > maxComplaintBytes
	c.tail = c.tail[max(0, len(c.tail)-maxComplaintBytes):]
	return len(data), nil
}

// String is the last line that is not part of a list of flags or of a stack trace. Kubebuilder's
// logger puts a trace after each error, as pairs of a function and an indented file.
func (c *Complaint) String() string {
	text, _, _ := strings.Cut(string(c.tail), "\nUsage of ")
	if c.isCut {
		// The end of a line could be the end of a secret, which no mask would recognise.
		_, text, _ = strings.Cut(text, "\n")
	}
	namesFunction := false
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		namesFile := strings.HasPrefix(line, "\t")
		if !namesFile && !namesFunction && line != "" && !strings.HasPrefix(line, "goroutine ") {
			return strings.Join(strings.Fields(line), " ")
		}
		namesFunction = namesFile
	}
	return ""
}
