package scc

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

func TestTheLeastStandardSCCAdmitsThePodOnceGranted(t *testing.T) {
	for least, pod := range map[string]string{
		"restricted":          podWith("", "securityContext: {allowPrivilegeEscalation: true}"),
		"nonroot-v2":          podWith("securityContext: {runAsUser: 1000}", ""),
		"nonroot":             podWith("", "securityContext: {runAsUser: 1000, allowPrivilegeEscalation: true}"),
		"anyuid":              podWith("", "securityContext: {runAsUser: 0}"),
		"nested-container":    podWith("hostUsers: false", "securityContext: {capabilities: {add: [SETUID]}}"),
		"hostmount-anyuid":    podWith("volumes: [{name: v, nfs: {server: nas, path: /}}]", ""),
		"hostmount-anyuid-v2": podWith("securityContext: {seLinuxOptions: {type: spc_t}}", ""),
		"hostnetwork-v2":      podWith("", "ports: [{containerPort: 80, hostPort: 80}]"),
		"hostaccess":          podWith("hostPID: true", ""),
		"privileged":          podWith("", "securityContext: {capabilities: {add: [NET_ADMIN]}}"),
	} {
		expect(t, least, send(t, openShift(t, allocated), asController, pod), "denied", "the least standard SCC that admits it is "+least+":")
		granted := openShift(t, allocated, grantOf(rolePrefix+least))
		expect(t, least, send(t, granted, asController, pod), "allowed", `"openshift.io/scc":"`+least+`"`, `subject-type":"serviceaccount"`)
	}
}

func TestWhatAnSCCFillsInAndRefuses(t *testing.T) {
	for name, test := range map[string]struct{ scc, spec, container, verdict, says string }{
		"the Namespace's user":    {scc: "runAsUser: {type: MustRunAsRange}", verdict: "allowed", says: `"runAsUser":1000680000,"runAsNonRoot":true`},
		"a fixed user":            {"runAsUser: {type: MustRunAs, uid: 7}", "securityContext: {runAsUser: 8}", "", "denied", "runAsUser: Invalid value: 8: must be: 7"},
		"root":                    {"runAsUser: {type: MustRunAsNonRoot}", "", "securityContext: {runAsUser: 0}", "denied", "the root UID is forbidden"},
		"half a range":            {scc: "runAsUser: {type: MustRunAsRange, uidRangeMin: 5}", verdict: "denied", says: "requires a UIDRangeMax"},
		"only the first fsGroup":  {"fsGroup: {type: MustRunAs}", "securityContext: {fsGroup: 1000680001}", "", "denied", "1000680001 is not an allowed group"},
		"any group of the range":  {"supplementalGroups: {type: MustRunAs}", "securityContext: {supplementalGroups: [1000680001]}", "", "allowed", ""},
		"categories in any order": {"seLinuxContext: {type: MustRunAs}", `securityContext: {seLinuxOptions: {level: "s0:c15,c26"}}`, "", "allowed", ""},
		"another level":           {"seLinuxContext: {type: MustRunAs}", "", `securityContext: {seLinuxOptions: {level: "s0:c1,c0"}}`, "denied", "must be s0:c26,c15"},
		"the first profile":       {scc: `seccompProfiles: ["*", localhost/a]`, verdict: "allowed", says: `"localhostProfile":"a"`},
		"no profile":              {"", "securityContext: {seccompProfile: {type: RuntimeDefault}}", "", "denied", "seccomp may not be set"},
		"Docker's profile":        {"seccompProfiles: [docker/default]", "securityContext: {seccompProfile: {type: RuntimeDefault}}", "", "allowed", ""},
		"capabilities": {
			"defaultAddCapabilities: [KILL, CHOWN], requiredDropCapabilities: [MKNOD]", "", "securityContext: {capabilities: {drop: [KILL]}}",
			"allowed", `{"add":["CHOWN"],"drop":["KILL","MKNOD"]}`,
		},
		"a read-only root":     {scc: "readOnlyRootFilesystem: true", verdict: "allowed", says: `"readOnlyRootFilesystem":true`},
		"default escalation":   {scc: "defaultAllowPrivilegeEscalation: false", verdict: "allowed", says: `"allowPrivilegeEscalation":false`},
		"a token is a Secret":  {scc: "volumes: [secret]", verdict: "allowed"},
		"no volumes":           {scc: "volumes: []", verdict: "denied", says: "projected volumes are not allowed"},
		"host paths by a flag": {`volumes: ["*"]`, "volumes: [{name: v, hostPath: {path: /}}]", "", "denied", "hostPath volumes are not allowed"},
		"a renamed type":       {"volumes: [projected, cephFS]", "volumes: [{name: v, cephfs: {monitors: [a]}}]", "", "allowed", ""},
		"a flex driver":        {"allowedFlexVolumes: [{driver: a/b}]", "volumes: [{name: v, flexVolume: {driver: c/d}}]", "", "denied", "Flexvolume driver"},
		"an allowed sysctl":    {`allowedUnsafeSysctls: ["net.core.*"]`, `securityContext: {sysctls: [{name: net.core.somaxconn, value: "1"}]}`, "", "allowed", ""},
		"a forbidden safe one": {`forbiddenSysctls: ["net.*"]`, `securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]}`, "", "denied", "is not allowed"},
	} {
		cluster := openShift(t, allocated, constraintWith(t, test.scc))
		expect(t, name, send(t, cluster, asController, requiring("own", podWith(test.spec, test.container))), test.verdict, test.says)
	}
}

func TestNothingIsDeniedOnWhatWasNotSeen(t *testing.T) {
	const otherRole = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: vendor},
		rules: [{verbs: [use], apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [vendor]}]}`
	legacy := strings.Replace(grantOf(rolePrefix+"anyuid"), "rbac.authorization.k8s.io/v1", "authorization.openshift.io/v1", 1)
	root := podWith("securityContext: {runAsUser: 0}", "")
	for name, test := range map[string]struct {
		state              []string
		pod, verdict, says string
	}{
		"no IDs":                    {nil, podWith("", ""), "allowed", "restricted-v2"},
		"a UID of the pool":         {nil, podWith("securityContext: {runAsUser: 1000680005}", ""), "unknown", "depends on the UID range"},
		"a UID that was filled in":  {nil, podWith("securityContext: {runAsUser: 1999990000}", ""), "allowed", ""},
		"a level":                   {nil, podWith(`securityContext: {seLinuxOptions: {level: "s0:c26,c15"}}`, ""), "unknown", "SELinux level"},
		"a UID outside the pool":    {nil, podWith("securityContext: {runAsUser: 1000}", ""), "denied", "none that OpenShift allocates"},
		"IDs of two blocks":         {nil, podWith("securityContext: {runAsUser: 1000680000, fsGroup: 1000690000}", ""), "denied", ""},
		"a fault besides the UID":   {nil, podWith("securityContext: {runAsUser: 1000680005}, hostIPC: true", ""), "denied", "Host IPC"},
		"a UID that any range lets": {[]string{grantOf(rolePrefix + "nonroot-v2")}, podWith("securityContext: {runAsUser: 1000680005}", ""), "allowed", ""},
		"a required SCC":            {nil, requiring("vendor", root), "unknown", "requires the SCC vendor"},
		"a bound role":              {[]string{grantOf("vendor")}, root, "unknown", "ClusterRole vendor"},
		"a role that gives none":    {[]string{grantOf("system:image-puller")}, root, "denied", ""},
		"a granted SCC":             {[]string{otherRole, grantOf("vendor")}, root, "unknown", "may use the SCC vendor"},
		"a binding that is no RBAC": {[]string{legacy}, root, "unknown", "write it as RBAC"},
		"an SCC that does not fit":  {[]string{constraintWith(t, "priority: high")}, podWith("", ""), "unknown", "own cannot be evaluated"},
	} {
		expect(t, name, send(t, openShift(t, append(test.state, inGit)...), asController, test.pod), test.verdict, test.says)
	}
}

func TestAnUpdateMayNotChangeTheSecurityContext(t *testing.T) {
	pod := server.Target{Kind: schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, Namespace: "shop", Name: "web"}
	const debugger = `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "sh"}]}}`
	for name, test := range map[string]struct {
		revoked                           bool
		subresource, patch, verdict, says string
	}{
		"a label":                 {patch: `{"metadata": {"labels": {"a": "b"}}}`, verdict: "allowed"},
		"a debugger is filled in": {subresource: "ephemeralcontainers", patch: debugger, verdict: "allowed", says: `"capabilities":{"drop":["MKNOD"]}}}],"restartPolicy"`},
		"the required SCC":        {patch: `{"metadata": {"annotations": {"openshift.io/required-scc": "x"}}}`, verdict: "denied", says: "invalid change"},
		"a label, with no SCC":    {revoked: true, patch: `{"metadata": {"labels": {"a": "b"}}}`, verdict: "denied"},
		"a finalizer, with none":  {revoked: true, patch: `{"metadata": {"finalizers": ["example.com/a"]}}`, verdict: "allowed"},
	} {
		cluster := openShift(t, allocated, grantOf(rolePrefix+"anyuid"), `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: pods},
			rules: [{verbs: [patch], apiGroups: [""], resources: [pods, pods/ephemeralcontainers]}]}`, strings.Replace(grantOf("pods"), "ServiceAccount, name: default", "User, name: ann", 1))
		expect(t, name, send(t, cluster, asController, podWith("securityContext: {runAsUser: 0}", "")), "allowed")
		if test.revoked {
			cluster.Drop(server.TargetOf(fromYAML(t, grantOf(rolePrefix+"anyuid"))))
		}
		request := server.Request{User: server.Identity{Name: "ann"}, Verb: server.Patch, Target: pod, Subresource: test.subresource, Body: []byte(test.patch)}
		expect(t, name, cluster.Do(request), test.verdict, test.says)
	}
}

func TestSomeNamespacesSkipSCCs(t *testing.T) {
	for labels, verdict := range map[string]string{
		`openshift.io/run-level: "1"`:                                      "allowed",
		`openshift.io/run-level: "2"`:                                      "denied",
		`security.openshift.io/disable-securitycontextconstraints: "true"`: "allowed",
	} {
		cluster := openShift(t, strings.Replace(inGit, "name: shop", "name: shop, labels: {"+labels+"}", 1))
		expect(t, labels, send(t, cluster, asController, podWith("hostPID: true", "")), verdict)
	}
}

func TestPodSecurityJudgesWhatTheSCCHasFilledIn(t *testing.T) {
	namespace := strings.Replace(inGit, "name: shop", "name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}", 1)
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop},
		spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: "web:1"}]}}}}`
	for name, test := range map[string]struct {
		state    []string
		verdict  string
		warnings int
	}{
		"restricted-v2 fills in all":     {[]string{namespace}, "allowed", 0},
		"anyuid comes first, and little": {[]string{namespace, grantOf(rolePrefix + "anyuid")}, "denied", 1},
	} {
		cluster := openShift(t, test.state...)
		expect(t, name, send(t, cluster, asController, podWith("", "")), test.verdict)
		stored := send(t, cluster, server.Request{Verb: server.Create}, deployment)
		if len(stored.Warnings) != test.warnings || strings.Contains(string(stored.Body), "capabilities") {
			t.Errorf("%s: the Deployment is stored with the warnings %q as %s", name, stored.Warnings, stored.Body)
		}
	}
}

func TestARefusalNamesTheSCCAndTheField(t *testing.T) {
	explained := asController
	explained.Trace = trace.Explanation
	response := send(t, openShift(t, allocated), explained, podWith("securityContext: {runAsUser: 1000}", ""))
	if want := []string{"admission", PluginName, "restricted-v2"}; !slices.Equal(response.DeniedBy(), want) {
		t.Errorf("denied by %q, want %q", response.DeniedBy(), want)
	}
	if denials := response.Trace.PolicyDenials; len(denials) != 1 || denials[0].Field.String() != "spec.securityContext.runAsUser" {
		t.Errorf("got the denials %v", denials)
	}
	if !slices.ContainsFunc(response.Trace.Steps, func(step trace.Step) bool { return step.By == "SCC restricted-v3" && len(step.Details) == 1 }) {
		t.Errorf("restricted-v3 is not explained: %v", response.Trace.Steps)
	}
}

func BenchmarkAPod(b *testing.B) {
	cluster, request := openShift(b, allocated), asController
	pod := fromYAML(b, podWith("", ""))
	request.Target, request.DryRun = server.TargetOf(pod), true
	request.Body, _ = pod.MarshalJSON()
	for b.Loop() {
		cluster.Do(request)
	}
}
