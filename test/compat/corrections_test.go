package compat_test

// corrections are patterns of the facts that a later version changed on purpose,
// each with what users gain. The CHANGELOG gives the upgrade step.
var corrections = map[string]string{
	`Service deadletters .*LULL_AUTH_ACCOUNTS`:              "the shared sink admits the Triggers of all declared functions, in place of a list",
	`^key functions\.NAME\.idleWindow by default`:           "a function sleeps 4 s sooner; set idleWindow: 10s to keep the old window",
	`^key functions\.NAME\.(env|resources\.\w+) by default`: "the reference lists these keys once, at the top level; the files with every key still render alike",
}

func withoutCorrections(lost facts) facts {
	for pattern := range corrections {
		lost = lost.except(pattern)
	}
	return lost
}
