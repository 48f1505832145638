package diagnose

import (
	"cmp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

func parse(text string) server.Object {
	return input.Parse(input.File{Named: true}, []byte(text)).Items[0].Object
}

func newServer(t *testing.T) *server.Server {
	t.Helper()
	s, err := server.New(server.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func send(s *server.Server, request server.Request, text string) *server.Response {
	object := parse(text)
	request.Verb, request.Target = cmp.Or(request.Verb, server.Apply), server.TargetOf(object)
	request.Body, _ = object.MarshalJSON()
	return s.Do(request)
}

func pod(spec string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {` + spec + `}}`
}

func TestMendFindsEveryDecodingFault(t *testing.T) {
	s := newServer(t)
	for _, test := range []struct {
		container, path string
		flaw            finding.Flaw
		hint            string
	}{
		{"imge: a", "spec.containers[0].imge", finding.UnknownField, `did you mean "image"?`},
		{"hostPID: true", "spec.containers[0].hostPID", finding.UnknownField, `"hostPID" belongs one level further out`},
		{"limits: {}", "spec.containers[0].limits", finding.UnknownField, `"limits" belongs under "resources"`},
		{"env: [{name: A, value: 1}]", "spec.containers[0].env[0].value", finding.Unquoted, "put it in quotes: unquoted, YAML reads it as a number"},
		{"env: [{name: A}, {name: A}]", "spec.containers[0].env[1]", finding.ListKey, ""},
		{"resources: {limits: {cpu: much}}", "spec.containers[0].resources.limits.cpu", finding.OtherFlaw, ""},
	} {
		text := pod("containers: [{name: c, " + test.container + "}]")
		object := parse(text)
		mended := Mend(object, s.Types(object.GroupVersionKind()))
		faults := mended.Faults()
		if len(faults) != 1 || faults[0].Path.String() != test.path || faults[0].Flaw != test.flaw || faults[0].Hint != test.hint {
			t.Errorf("%s: got %+v", test.container, faults)
			continue
		}
		if message := mended.CompleteMessage(send(s, server.Request{}, text).Status.Message); !strings.HasSuffix(message, faults[0].Message) {
			t.Errorf("%s: the message is %s", test.container, message)
		}
	}
}

func TestARefusalIsPlacedAtItsField(t *testing.T) {
	s := newServer(t)
	send(s, server.Request{}, `{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: baseline}}}`)
	const containers = "containers: [{name: c, image: i}]"
	for manifest, want := range map[string]string{
		pod("containers: [{name: c}]"):                                                     "spec.containers[0]",
		pod("serviceAccountName: a, " + containers):                                        "spec.serviceAccountName",
		pod("priorityClassName: a, " + containers):                                         "spec.priorityClassName",
		pod("runtimeClassName: a, " + containers):                                          "spec.runtimeClassName",
		pod("hostPID: true, " + containers):                                                "spec.hostPID",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: none}}`:          "metadata.namespace",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {a: b, c: "d e"}}}`: "metadata.labels.c",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: c, managedFields: []}}`:        "metadata.managedFields",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: c, uid: u}}`:                   "metadata.uid",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a/b}}`:                         "metadata.name",
	} {
		response := send(s, server.Request{}, manifest)
		if response.Allowed() {
			t.Errorf("%s is allowed", manifest)
		} else if got := Response(parse(manifest), response)[0].Path.String(); got != want {
			t.Errorf("%s: got %q, want %q, for: %s", manifest, got, want, response.Status.Message)
		}
	}
}

func TestPhrasesAreTheServers(t *testing.T) {
	s := newServer(t)
	service := func(spec string) *metav1.Status {
		return send(s, server.Request{}, `{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {`+spec+`}}`).Status
	}
	for spec, want := range map[string]bool{
		"ports: [{port: 80}], clusterIP: 10.0.0.1":              true,
		"ports: [{port: 80}], ipFamilies: [IPv6]":               true,
		"ports: [{port: 80}], ipFamilyPolicy: RequireDualStack": true,
		"ports: [{port: 0}]":                                    false,
	} {
		if status := service(spec); OnlyOutsideServiceRanges(status) != want {
			t.Errorf("%s: %s", spec, status.Message)
		}
	}

	settings := func(value string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: ` + value + `}}`
	}
	send(s, server.Request{Verb: server.Create, FieldManager: "helm"}, settings("b"))
	if status := send(s, server.Request{FieldManager: "helm"}, settings("c")).Status; !ConflictsOnlyWith(status, "helm") || ConflictsOnlyWith(status, "hel") {
		t.Errorf("the conflict is %+v", status)
	}

	lenient := send(s, server.Request{Verb: server.Create, FieldValidation: "Warn"}, `{apiVersion: v1, kind: ConfigMap, metadata: {name: d}, dta: {}}`)
	if field, _ := DroppedBy(lenient.Warnings[0]); field != "dta" {
		t.Errorf("the warning is %q", lenient.Warnings[0])
	}

	send(s, server.Request{}, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b},
  roleRef: {kind: ClusterRole, name: unseen}, subjects: [{kind: User, name: ann}]}`)
	for user, want := range map[string]bool{"ann": true, "bob": false} {
		if status := send(s, server.Request{User: server.Identity{Name: user}}, settings("d")).Status; (MissingRoles(status) != "") != want {
			t.Errorf("%s is told: %s", user, status.Message)
		}
	}

	mount := pod("containers: [{name: c, image: i, volumeMounts: [{name: data, mountPath: /data}]}]")
	if fault := Response(parse(mount), send(s, server.Request{}, mount))[0]; !ShowsElsewhere(fault, objpath.Of("spec", "volumes")) {
		t.Errorf("the fault is %+v", fault)
	}
}

func TestWrappedFindsIntegersThatLoseBits(t *testing.T) {
	faults := Wrapped(parse(pod("activeDeadlineSeconds: 4294967376, containers: [{name: c, ports: [{containerPort: 4294967376}]}]")))
	if len(faults) != 1 || faults[0].Statement() != "spec.containers[0].ports[0].containerPort: 4294967376 does not fit 32 bits, and is stored as 80" {
		t.Errorf("got %+v", faults)
	}
}
