package operators

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/stored/record"
)

// worthASleep is a timer for which lull stops the program, though its start is slow.
const worthASleep = timedSleep + 14*time.Second

// clocks are a program under lull and a plain copy with the same timers, which shows how late the machine itself is.
type clocks struct{ asleep, plain *quirky }

func (q *quirky) withPlainClock() clocks {
	plain := q.newQuirky(q.T, q.command[0], q.name+"-plain", false)
	plain.start("clock")
	return clocks{q, plain}
}

func (c clocks) setTimer(name string, after time.Duration) {
	timer := data{"at": time.Now().Add(after).Format(time.RFC3339Nano)}
	c.asleep.create(name, timer)
	c.plain.create(name, timer)
}

func (c clocks) requireOnTime(count int) {
	plain := c.plain.lateness(count)
	for name, late := range c.asleep.lateness(count) {
		c.asleep.Logf("%s was %s late, and %s plainly", name, late, plain[name])
		assert.Less(c.asleep, late, plain[name]+maxLate, name)
	}
}

func (q *quirky) lateness(count int) map[string]time.Duration {
	byName := map[string]time.Duration{}
	for _, object := range q.awaitAll(count, "late", client.InNamespace(q.name)) {
		late, err := time.ParseDuration(object.Data["late"])
		require.NoError(q, err)
		byName[object.Name] = late
	}
	return byName
}

func timeOfDay(q *quirky) {
	c := q.withPlainClock()
	q.leastSleep = timedSleep
	q.start("clock")
	c.setTimer("morning", worthASleep)
	q.awaitNotes(1, "waits")
	q.sleep()
	require.Empty(q, q.notes("due"), "it sleeps until then")
	c.requireOnTime(1)
	require.Equal(q, "due morning running: true", q.notes("due")[0])
	q.sleep()
}

// timersUnderKills kills only while the next timer is far off, since a plain run too needs time to start again.
func timersUnderKills(q *quirky) {
	c := q.withPlainClock()
	q.leastSleep = timedSleep
	q.start("clock", "--leader-elect")
	r, count := rand.New(rand.NewPCG(*seed, 0)), size(1, 8)
	for i := range count {
		name := fmt.Sprint("timer-", i)
		c.setTimer(name, worthASleep+5*time.Second+time.Duration(r.Int64N(int64(time.Second))))
		q.awaitNotes(1, "waits "+name)
		q.lull.killProgram()
		time.Sleep(time.Duration(r.Int64N(int64(time.Second))))
		q.lull.killSource()
		q.sleep()
		q.lull.killSource()
		q.awaitNotes(1, "due "+name)
	}
	c.requireOnTime(count)
}

func silentStaysAwake(q *quirky) {
	c := q.withPlainClock()
	q.launch("clock", "--silent")
	q.lull.awaitRecord("maxSleep would let it sleep", func(o record.Operator) bool { return strings.Contains(o.StaysAwake, "maxSleep") })
	c.setTimer("unseen", stableWindow+leastSleep)
	c.requireOnTime(1)
	require.Equal(q, 1, q.starts())
}

func silentWithMaxSleep(q *quirky) {
	q.hosted.MaxSleep.Duration = 3 * leastSleep
	q.create("a", nil)
	q.start("updates", "--silent")
	q.set("a", "1")
	q.awaitOut("a", "1")
	q.sleep()
	starts, wake := q.starts(), q.lull.record().Timers.Of("maxSleep")
	require.NotZero(q, wake.At)
	require.LessOrEqual(q, time.Until(wake.By), q.hosted.MaxSleep.Duration)
	q.awaitNotes(starts+1, "start")
	require.Less(q, time.Until(wake.At), time.Second, "it slept until then")
}
