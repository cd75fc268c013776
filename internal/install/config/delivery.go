package config

import "time"

// Delivery is how Triggers retry.
type Delivery struct {
	Retry        int           `yaml:"retry" help:"Redeliveries before an event becomes a dead letter. Capped at what fits a channel's 15 minutes."`
	BackoffDelay time.Duration `yaml:"backoffDelay" help:"The first pause, rounded up to tenths of a second. Each next one is twice as long."`
}

const (
	// channelTimeout is when Knative's channel gives up on an event, with no dead letter.
	channelTimeout = 15 * time.Minute
	// attemptTime is a cold start and an invocation that runs to its deadline.
	attemptTime = 30 * time.Second
	// channelBrokerClass is the class of Broker that is built on a channel.
	channelBrokerClass = "MTChannelBasedBroker"
)

// FirstPause is BackoffDelay rounded up to tenths of a second. Eventing ignores
// further digits, and so would retry with no pause at all when told PT0.05S.
func (d Delivery) FirstPause() time.Duration {
	const tenth = 100 * time.Millisecond
	return (d.BackoffDelay + tenth - 1).Truncate(tenth)
}

// longest is the time from an event's first delivery to the end of its last.
func (d Delivery) longest() time.Duration {
	pauses := d.FirstPause() * (1<<d.Retry - 1)
	return pauses + time.Duration(d.Retry+1)*attemptTime
}

// fittingRetries is the most retries, up to Retry, that end before a channel gives up.
func (d Delivery) fittingRetries() int {
	for d.Retry > 0 && d.longest() > channelTimeout {
		d.Retry--
	}
	return d.Retry
}

// Retries is the number that Triggers are given. It is capped unless the file
// names a Broker or a class that may have no channel.
func (f File) Retries() int {
	if f.Broker != "" || (f.BrokerClass != "" && f.BrokerClass != channelBrokerClass) {
		return f.Delivery.Retry
	}
	return f.Delivery.fittingRetries()
}
