package operator

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheReleaseHasTheCRDAndTheRole(t *testing.T) {
	assert.Contains(t, string(Install), string(CRD))
	assert.Contains(t, string(Install), string(Role))
}
