package scc

import (
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

var apply = server.Request{Verb: server.Apply}

func TestEveryKindCanBeApplied(t *testing.T) {
	cluster := openShift(t)
	for _, kind := range engineKinds() {
		if kind.GroupKind() != constraintKind {
			expect(t, kind.Kind, send(t, cluster, apply, "{apiVersion: "+kind.GroupVersion().String()+", kind: "+kind.Kind+", metadata: {name: a}}"), "allowed")
		}
	}
}

func TestTheSchemasOfOpenShiftsKinds(t *testing.T) {
	const route = "{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: web}, spec: "
	for name, test := range map[string]struct{ object, verdict, says string }{
		"a port by name":  {route + "{port: {targetPort: http}}}", "allowed", ""},
		"a misspelt key":  {route + "{tls: {terminaton: edge}}}", "denied", "terminaton"},
		"a wrong type":    {route + "{to: {weight: heavy}}}", "denied", "weight"},
		"a name not DNS":  {"{apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: Shop Admins}, users: [ann]}", "unknown", "a name of this form"},
		"a bad DNS name":  {"{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: Web}}", "denied", "metadata.name"},
		"any in template": {`{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: t}, objects: [{kind: X, n: "${N}"}]}`, "allowed", "${N}"},
		"a Pod template": {`{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: web}, spec: {template: {
			metadata: {creationTimestamp: null, labels: {a: b}}, spec: {containers: [{name: web, resources: {limits: {cpu: 0.5, memory: 1Gi}}}]}}}}`, "allowed", `"a":"b"`},
	} {
		expect(t, name, send(t, openShift(t), apply, test.object), test.verdict, test.says)
	}
}

func TestAnSCCIsDefaultedAndValidated(t *testing.T) {
	for fields, test := range map[string]struct{ verdict, says string }{
		"":                                      {"allowed", `"fsGroup":{"type":"RunAsAny"}`},
		"volumes: [secret, hostPath]":           {"allowed", `"volumes":["secret"]`},
		"allowHostDirVolumePlugin: true":        {"allowed", `"volumes":["*"]`},
		"priority: -1":                          {"denied", "priority cannot be negative"},
		"priority: high":                        {"denied", "priority"},
		"userNamespaceLevel: Pod":               {"denied", "RequirePodLevel"},
		"runAsUser: {type: Any}":                {"denied", "runAsUser.type"},
		"volumes: [none, secret]":               {"denied", "no other values"},
		"forbiddenSysctls: ['*', net.a]":        {"denied", "must not specify other sysctls"},
		"allowedUnsafeSysctls: [Net]":           {"denied", "match regex"},
		"fsGroup: {ranges: [{min: 2, max: 1}]}": {"denied", "min cannot be greater than max"},
		"allowedCapabilities: ['*'], requiredDropCapabilities: [KILL]":           {"denied", "by a wildcard"},
		"allowedCapabilities: [KILL], requiredDropCapabilities: [KILL]":          {"denied", "capability is listed in"},
		"allowedUnsafeSysctls: ['net.*'], forbiddenSysctls: [net.a]":             {"denied", "forbiddenSysctls[0]"},
		"allowedUnsafeSysctls: [net.a], forbiddenSysctls: ['net.*']":             {"denied", "allowedUnsafeSysctls[0]"},
		"volumes: [secret], allowedFlexVolumes: [{driver: a}]":                   {"denied", "no flex volumes"},
		"allowPrivilegeEscalation: false, defaultAllowPrivilegeEscalation: true": {"denied", "Cannot set"},
	} {
		expect(t, fields, send(t, openShift(t), apply, constraintWith(t, fields)), test.verdict, test.says)
	}
}

func TestAProjectIsANamespace(t *testing.T) {
	const project = `{apiVersion: project.openshift.io/v1, kind: Project, metadata: {name: shop, labels: {team: a}}}`
	applied := openShift(t)
	send(t, applied, apply, project)
	for how, cluster := range map[string]*server.Server{"applied": applied, "loaded": openShift(t, project)} {
		if namespace := cluster.Namespace("shop"); namespace == nil || namespace.Labels["team"] != "a" || !allocation(namespace.Annotations).isAssumed() {
			t.Errorf("a Project that is %s makes %v", how, namespace)
		}
	}
}

func TestTheLevelOfABlock(t *testing.T) {
	for block, want := range map[int64]string{0: "s0:c1,c0", 1: "s0:c3,c2", 65: "s0:c26,c0", 68: "s0:c26,c15"} {
		if got := blockLevel(block); got != want {
			t.Errorf("block %d: got %s, want %s", block, got, want)
		}
	}
}

func TestTheLevelsAreThoseOfLabelSync(t *testing.T) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: allocation(nil).withBlock(1)}}
	for _, standard := range standards() {
		granted := standard.DeepCopy()
		granted.Groups = []string{"system:authenticated"}
		state := labelsync.State{
			Constraints: []*securityv1.SecurityContextConstraints{granted},
			Accounts:    []*corev1.ServiceAccount{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "default"}}},
		}
		if got := labelsync.New(labelsync.Enforcing, state).Predict(namespace).Level; got != standard.level {
			t.Errorf("%s: label sync gives %s, and we say %s", standard.Name, got, standard.level)
		}
	}
}
