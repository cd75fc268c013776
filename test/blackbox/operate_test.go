package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// Two teams' files for one namespace.
const (
	teamA = "image: example.com/lull:1\nsource: quiet\nmode: apply\nfunctions: {podstatus: {}}\n"
	teamB = "image: example.com/lull:1\nsource: quiet\nmode: apply\nfunctions: {workloadguard: {}}\n"
)

type part struct {
	name string
	run  func(*testing.T, site)
}

// operate has the parts share one cluster with Knative's kinds. Each begins with
// nothing installed, and with a pod that podstatus would mark.
func operate(t *testing.T, parts []part) {
	cluster := rig.NewCluster(t, "--watch-cache=false", "--enable-priority-and-fairness=false")
	for _, kind := range knative.Kinds() {
		cluster.InstallCRD(t, kind)
	}
	for _, part := range parts {
		t.Run(part.name, func(t *testing.T) {
			s := newSite(t, cluster, "False")
			s.unmark()
			// Not a Cleanup, which would run after the test's context has ended.
			defer func() { s.Run("uninstall", "--yes").Exits(0) }()
			part.run(t, s)
		})
	}
}

func TestOperating(t *testing.T) {
	t.Parallel()
	operate(t, []part{
		{"no command writes for a shadow", noCommandWritesForAShadow},
		{"prune takes what the file no longer renders", pruneTakesWhatTheFileNoLongerRenders},
		{"status shows faults", statusShowsFaults},
		{"history says what changed and why", historySaysWhatChanged},
		{"uninstall leaves no webhook unanswered", uninstallLeavesNoWebhookUnanswered},
	})
}

func TestOperating_Long(t *testing.T) {
	t.Parallel()
	operate(t, []part{
		{"a sweep does not drop installed settings", aSweepKeepsInstalledSettings},
		{"one team's file leaves the other's function alone", oneTeamLeavesTheOtherAlone},
		{"uninstall sees a function that has no Lease and no declaration", aFunctionWithOnlyATriggerIsLeftAlone},
		{"the quiet source goes when only stock functions remain", theSourceGoesWithTheLastQuietFunction},
		{"an install in another namespace keeps its source's rights", anotherNamespaceKeepsItsRoles},
		{"a trial in another namespace is apart", aTrialInAnotherNamespaceIsApart},
		{"a finalizer stays for another install that applies", aFinalizerStaysForAnotherInstallThatApplies},
		{"a released install upgrades beside another", aReleasedInstallUpgradesBesideAnother},
		{"a file with no mode can still look and stop", aFileWithNoModeLooksAndStops},
		{"uninstall asks on a terminal", uninstallAsksOnATerminal},
		{"resume sees to held work", resumeSeesToHeldWork},
		{"status shows timers", statusShowsTimers},
		{"status shows a quiet source that is down", statusShowsASourceThatIsDown},
		{"declarations that cannot be served are seen", unservedDeclarationsAreSeen},
		{"doctor compares all that is rendered", doctorComparesAllThatIsRendered},
		{"doctor sees a Service that an apply did not reach", doctorSeesAServiceLeftBehind},
		{"doctor's fixes are safe to paste", doctorsFixesAreSafeToPaste},
		{"doctor checks feature flags", doctorChecksFeatureFlags},
		{"doctor sees through an overlay", doctorSeesThroughAnOverlay},
		{"doctor finds the settings that keep a function awake", doctorJudgesSleep},
		{"status explains an operator", statusExplainsAnOperator},
		{"doctor guides an operator's cut-over", doctorGuidesAnOperatorsCutOver},
		{"an operator of the release can be uninstalled", anOperatorOfTheReleaseCanBeUninstalled},
	})
}

// install applies what a lull.yaml renders, and returns the file's path.
func (s site) install(lullYAML string) string {
	s.T.Helper()
	file := writeFile(s.T, lullYAML)
	s.apply("%s", s.Run("manifests", "-f", file).Exits(0).Stdout)
	return file
}

// inPlanMode turns a file that applies into one that plans.
func inPlanMode(lullYAML string) string {
	return strings.Replace(lullYAML, "mode: apply", "mode: plan", 1)
}

func (s site) remove(kind kube.Kind, namespace, name string) {
	s.T.Helper()
	require.NoError(s.T, s.Dynamic(kind, namespace).Delete(s.T.Context(), name, metav1.DeleteOptions{}))
}

func (s site) has(kind kube.Kind, name string) bool {
	s.T.Helper()
	object, err := kube.Resource[metav1.PartialObjectMetadata]{Kind: kind}.Get(s.T.Context(), s.Client(), rig.Namespace, name)
	require.NoError(s.T, err)
	return object != nil
}

func (s site) record(function string) record.Stored {
	s.T.Helper()
	stored, err := record.Read(s.T.Context(), s.Admin, rig.Namespace, function)
	require.NoError(s.T, err)
	return stored
}

// editRecord makes a missing Lease as a function does, with no annotation of the manifests.
func (s site) editRecord(function string, edit func(*record.Record)) {
	s.T.Helper()
	require.NoError(s.T, s.record(function).Update(s.T.Context(), s.Admin, edit))
}

func (s site) addDeadLetter(function string) {
	s.T.Helper()
	s.patch(kube.ConfigMaps.Kind, rig.Namespace, "lull-deadletters",
		`{"data":{"letter.`+function+`":"{\"function\":\"`+function+`\",\"eventID\":\"e\",\"count\":1}"}}`)
}

// awaitCode allows for RBAC, which comes into force a moment after it is applied.
func (s site) awaitCode(code int, args ...string) {
	s.T.Helper()
	rig.Eventually(s.T, "lull "+args[0]+" gives the wanted exit code", func() bool { return s.Run(args...).Code == code })
}

// awaitHealthy stands in for the first sweep of every function that is declared.
func (s site) awaitHealthy() {
	s.T.Helper()
	declared, _, err := declaration.List(s.T.Context(), s.Admin, rig.Namespace)
	require.NoError(s.T, err)
	for _, d := range declared {
		s.markSwept(d.Name)
	}
	s.awaitCode(0, "status")
}
