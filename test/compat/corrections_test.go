package compat_test

// corrections are patterns of the facts that a later version changed on purpose,
// each with the reason that it breaks nobody. The CHANGELOG tells users of each.
var corrections = map[string]string{
	`Service deadletters .*LULL_AUTH_ACCOUNTS`:              "the shared sink admits the Triggers of all declared functions, in place of a list",
	`^key functions\.NAME\.(env|resources\.\w+) by default`: "the reference lists these keys once, at the top level; the files with every key still render alike",
}

func withoutCorrections(lost facts) facts {
	for pattern := range corrections {
		lost = lost.without(lost.matching(pattern))
	}
	return lost
}
