package compat_test

import (
	"strings"
	"testing"

	"lull.dev/lull/internal/test/lulltest"
)

// corrections are patterns of the facts that a later version changed on purpose,
// each with what users gain. The CHANGELOG gives the upgrade step.
var corrections = map[string]string{
	`Service deadletters .*LULL_AUTH_ACCOUNTS`:              "the shared sink admits the Triggers of all declared functions, in place of a list",
	`^key functions\.NAME\.idleWindow by default`:           "a function sleeps 4 s sooner; set idleWindow: 10s to keep the old window",
	`^key functions\.NAME\.(env|resources\.\w+) by default`: "the reference lists these keys once, at the top level; the files with every key still render alike",
	`: lull plan flowconfig: exit code = 2`:                 "a plan takes the settings that it is not given from the install",
	`^key (mode|source) by default`:                         "an install writes nothing and can sleep unless asked; a file with no mode is refused with the lines to add",
	`^variable LULL_(RUN|OUTPUT|SKIP) `:                     "lull runs an operator whole, so a plan cannot write and nothing is refused; use lull plan -- and lull serve --",
	`^operator\.yaml: Trigger .*\.kind = `:                  "an operator's watches are learnt as it runs, so its Trigger cannot name their kinds",
}

func withoutCorrections(lost facts) facts {
	for pattern := range corrections {
		lost = lost.except(pattern)
	}
	return lost
}

// render gives a released file's manifests. If the file is refused for having no
// mode, it does as the refusal says, which must then give what the release gave.
func (p program) render(t *testing.T, file string) string {
	cli, args := lulltest.CLI{T: t, Program: p.binary}, []string{"manifests", "-f", file}
	result := cli.Run(args...)
	if !strings.Contains(result.Stderr, `"mode: apply"`) {
		return result.Exits(0).Stdout
	}
	if strings.Contains(result.Stderr, `"source: stock"`) {
		args = append(args, "--source", "stock")
	}
	return cli.Run(append(args, "--mode", "apply")...).Exits(0).Stdout
}
