package report_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

func printed(t *testing.T, done report.Report) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, done.Write(terminal.Screen{Out: &out}))
	return out.String()
}

func planned(verb kube.Verb, name string, fields ...kube.Field) report.Change {
	return report.Change{Function: "toy", Change: kube.Change{Verb: verb, Object: kube.Pods.Ref("shop", name), Held: true, Fields: fields}}
}

// fieldLines is what is printed under the heading of one change.
func fieldLines(t *testing.T, verb kube.Verb, fields ...kube.Field) string {
	t.Helper()
	_, lines, _ := strings.Cut(printed(t, report.Report{Changes: []report.Change{planned(verb, "web", fields...)}}), "shop/web")
	return lines
}

func jsonField(path, from, to string) kube.Field {
	field := kube.Field{Path: path, To: json.RawMessage(to)}
	if from != "" {
		field.From = json.RawMessage(from)
	}
	return field
}

func numbered(count int, line func(int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func TestAPlanHasItsSummaryFirstAndWhatItCouldNotSeeLast(t *testing.T) {
	require.Equal(t, `Changes: 1 by the files and 2 in response, none made. The plan could not see everything.
  delete: 1 Pod
  patch: 2 Pod

If you applied the files:
you would patch Pod shop/a
  ~ spec.priority: 1 → 2

In response:
toy would patch Pod shop/b
  - metadata.labels.old: "<x>"
toy would delete Pod shop/c

toy notes: waiting

could not see: db.example.com\x1b[2J was blocked
`, printed(t, report.Report{
		Applied: []kube.Change{planned(kube.Patch, "a", jsonField("spec.priority", "1", "2")).Change},
		Changes: []report.Change{planned(kube.Patch, "b", kube.TextField("metadata.labels.old", "<x>", "")), planned(kube.Delete, "c")},
		Notes:   []report.Note{{Function: "toy", Text: "waiting"}},
		Unseen:  []report.Note{{Function: "toy", Text: "db.example.com\x1b[2J was blocked"}},
	}))
}

func TestOnlyAPlanThatSawEverythingSaysNoChanges(t *testing.T) {
	require.Equal(t, "No changes.\n", printed(t, report.Report{}))
	require.NotContains(t, printed(t, report.Report{Unseen: []report.Note{{Text: "it died"}}}), "No changes")
	require.NotContains(t, printed(t, report.Report{Applied: []kube.Change{change}}), "No changes")
}

func TestATextIsADiffOfLines(t *testing.T) {
	before := numbered(20, func(i int) string { return fmt.Sprint("line ", i) })
	require.Equal(t, `
  ~ data[app.conf]:
    … 8 unchanged lines
      line 8
      line 9
    - line 10
    + \x1b[2Jten\r
      line 11
      line 12
    … 7 unchanged lines
`, fieldLines(t, kube.Patch, kube.TextField("data[app.conf]", before, strings.Replace(before, "line 10", "\x1b[2Jten\r", 1))))
	require.Contains(t, fieldLines(t, kube.Patch, kube.TextField("data.a", "a\nb\n", "a\nb")), "+ (no newline at the end)")
}

func TestALongListIsADiffOfItems(t *testing.T) {
	require.Equal(t, `
  ~ metadata.finalizers: ["a"] → ["a", "b"]
  ~ spec.args:
      "--leader-elect"
    - "--workers=2"
    + "--workers=4"
      "--metrics-bind-address=:8443"
`, fieldLines(t, kube.Patch, jsonField("metadata.finalizers", `["a"]`, `["a","b"]`), jsonField("spec.args",
		`["--leader-elect","--workers=2","--metrics-bind-address=:8443"]`, `["--leader-elect","--workers=4","--metrics-bind-address=:8443"]`)))
}

func TestANewObjectIsAnOutline(t *testing.T) {
	require.Equal(t, `
  + metadata.labels[a.io/b]: "c"
  + spec:
  +   containers[name=server]:
  +     image: "nginx:1"
  +     imagePullPolicy: "Always"
  +     ports: [{containerPort: 80, protocol: "TCP"}]
  +   dnsPolicy: "ClusterFirst"
  +   script: |
  +     one
  +     two
`, fieldLines(t, kube.Create,
		kube.TextField("metadata.labels[a.io/b]", "", "c"),
		kube.TextField("spec.containers[name=server].image", "", "nginx:1"),
		kube.TextField("spec.containers[name=server].imagePullPolicy", "", "Always"),
		jsonField("spec.containers[name=server].ports", "", `[{"containerPort":80,"protocol":"TCP"}]`),
		kube.TextField("spec.dnsPolicy", "", "ClusterFirst"),
		kube.TextField("spec.script", "", "one\ntwo\n")))
}

func TestNoMaskedValueComesBackByLinesOrItems(t *testing.T) {
	const padding = `"--a-flag-that-is-long-enough-to-put-each-item-on-a-line-of-its-own"`
	for _, field := range []kube.Field{
		kube.TextField("data.conf", "a\npassword: hunter1\nb\n", "a\npassword: hunter2\nb\n"),
		kube.TextField("data.conf", "a\npassword=\nhunter1\nb\n", "c\npassword=\"hunter2\nhunter3\"\nb\n"),
		kube.TextField("spec.privateKey", "hunter1\nhunter2\n", "hunter1\nhunter3\n"),
		jsonField("spec.args", `[`+padding+`,"--token","hunter1"]`, `["--token","hunter2",`+padding+`]`),
	} {
		require.NotContains(t, fieldLines(t, kube.Patch, field), "hunter")
		require.Contains(t, fieldLines(t, kube.Patch, field), "~ "+field.Path)
		field.From = nil
		require.NotContains(t, fieldLines(t, kube.Create, field), "hunter")
	}
	secret := planned(kube.Patch, "db", kube.TextField("stringData.conf", "hunter1\nhunter2", "hunter1\nhunter3"))
	secret.Object.Kind = "Secret"
	require.Contains(t, printed(t, report.Report{Changes: []report.Change{secret}}), `~ stringData.conf: "***" → "***"`+"\n")
}

func TestLikeChangesAreShownOnceAndTheOddOneApart(t *testing.T) {
	var done report.Report
	for i := range 30_000 {
		done.Changes = append(done.Changes, planned(kube.Patch, fmt.Sprint("web-", i), kube.TextField("spec.image", "v1", "v2")))
	}
	done.Changes[2].Fields = []kube.Field{kube.TextField("spec.image", "v1", "v3")}
	for i := range 4 {
		name := fmt.Sprint("db-", i)
		done.Changes = append(done.Changes, planned(kube.Patch, name, kube.TextField("spec.hostname", "", name+".shop"),
			kube.TextField("status.startTime", "", fmt.Sprintf("2026-01-01T00:00:0%dZ", i))))
	}
	require.Equal(t, `Changes: 30004 planned, none made.
  patch: 30004 Pod

toy would patch Pod shop/web-0
  ~ spec.image: "v1" → "v2"
  and the same for 29998 more: shop/web-1, shop/web-3, shop/web-4, shop/web-5, shop/web-6, … (-o json lists all)
toy would patch Pod shop/web-2
  ~ spec.image: "v1" → "v3"
toy would patch Pod shop/db-0
  + spec.hostname: "db-0.shop"
  + status.startTime: "2026-01-01T00:00:00Z"
  and the same for 3 more, with their own names and times: shop/db-1, shop/db-2, shop/db-3
`, printed(t, done))
}

func TestLargePlansTakeLittleTime(t *testing.T) {
	const lines = 150_000
	text := func(before, after func(int) string) []report.Change {
		return []report.Change{planned(kube.Patch, "web", kube.TextField("data.a", numbered(lines, before), numbered(lines, after)))}
	}
	var unlike []report.Change
	for i := range 30_000 {
		unlike = append(unlike, planned(kube.Patch, fmt.Sprint("web-", i), kube.TextField("spec.image", "v1", fmt.Sprint("v", i))))
	}
	for name, changes := range map[string][]report.Change{
		"unlike changes":   unlike,
		"every other line": text(func(i int) string { return fmt.Sprint(i) }, func(i int) string { return fmt.Sprint(i * (i % 2)) }),
		"reversed":         text(func(i int) string { return fmt.Sprint(i) }, func(i int) string { return fmt.Sprint(lines - i) }),
		"no line is alone": text(func(i int) string { return fmt.Sprint("line ", i%7) }, func(i int) string { return fmt.Sprint("line ", i%5) }),
	} {
		t.Run(name, func(t *testing.T) {
			start := time.Now()
			printed(t, report.Report{Changes: changes})
			require.Less(t, time.Since(start), 30*time.Second, "comparing each with each takes minutes")
		})
	}
}

func TestANewCRDIsShownByItsName(t *testing.T) {
	var out strings.Builder
	done := report.Report{Applied: []kube.Change{{
		Verb: kube.Create, Object: kube.Ref{Kind: "CustomResourceDefinition", Name: "sites.example.com"},
		Fields: []kube.Field{kube.TextField("spec.group", "", "example.com")},
	}}}
	require.NoError(t, done.WriteDiff(terminal.Screen{Out: &out}))
	require.Equal(t, "If you applied the files:\nyou would create CustomResourceDefinition sites.example.com\n  # -o json shows its fields\n", out.String())
}
