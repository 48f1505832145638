package scc

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

const (
	// inGit is a Namespace as people write it, and allocated as a cluster holds it.
	inGit     = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`
	allocated = `{apiVersion: v1, kind: Namespace, metadata: {name: shop,
		annotations: {openshift.io/sa.scc.uid-range: 1000680000/10000, openshift.io/sa.scc.mcs: "s0:c26,c15"}}}`
)

func fromYAML(t testing.TB, text string) server.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	object := &unstructured.Unstructured{}
	if err := errors.Join(err, object.UnmarshalJSON(data)); err != nil {
		t.Fatal(text, err)
	}
	return object
}

// openShift returns a cluster as `check` sees it.
func openShift(t testing.TB, state ...string) *server.Server {
	t.Helper()
	cluster, err := server.New(server.Options{Engines: server.Engines{Engine{Assume: true}}, PartialState: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range state {
		if err := cluster.Load(fromYAML(t, text)); err != nil {
			t.Fatal(err)
		}
	}
	return cluster
}

func send(t testing.TB, cluster *server.Server, request server.Request, text string) *server.Response {
	t.Helper()
	object := fromYAML(t, text)
	request.Target = server.TargetOf(object)
	request.Body, _ = object.MarshalJSON()
	return cluster.Do(request)
}

var asController = server.Request{User: server.ControllerIdentity("replicaset-controller"), Verb: server.Create}

// podWith takes further fields of the spec and of its one container.
func podWith(spec, container string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [{name: web, image: "web:1", %s}], %s}}`, container, spec)
}

func requiring(name, pod string) string {
	return strings.Replace(pod, "namespace: shop", "namespace: shop, annotations: {openshift.io/required-scc: "+name+"}", 1)
}

func grantOf(role string) string {
	return `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "` + role + `", namespace: shop},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "` + role + `"}, subjects: [{kind: ServiceAccount, name: default}]}`
}

// constraintWith returns an SCC named own that the default account may use, and that allows any IDs unless its fields say otherwise.
func constraintWith(t testing.TB, fields string) string {
	t.Helper()
	object := fromYAML(t, `{apiVersion: security.openshift.io/v1, kind: SecurityContextConstraints, metadata: {name: own},
		users: ["system:serviceaccount:shop:default"], runAsUser: {type: RunAsAny}, seLinuxContext: {type: RunAsAny}}`)
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &object.Object); err != nil {
		t.Fatal(err)
	}
	text, _ := object.MarshalJSON()
	return string(text)
}

// summary is the verdict, and then all that the answer says.
func summary(response *server.Response) string {
	switch {
	case response.Unknown != "":
		return "unknown: " + response.Unknown
	case response.Allowed():
		return "allowed: " + string(response.Body)
	}
	return "denied: " + response.Status.Message + "; " + response.Trace.Hint
}

func expect(t testing.TB, name string, response *server.Response, verdict string, parts ...string) {
	t.Helper()
	got := summary(response)
	ok := strings.HasPrefix(got, verdict)
	for _, part := range parts {
		ok = ok && strings.Contains(got, part)
	}
	if !ok {
		t.Errorf("%s:\n want %s with %q\n  got %s", name, verdict, parts, got)
	}
}
