package cluster

import (
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

const guards = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: a}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: shop}, spec: {hard: {pods: "3"}, scopes: [BestEffort]}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: default}, spec: {limits: [{type: Container, max: {cpu: "1"}}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: shop},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: r}, subjects: [{kind: ServiceAccount, name: s, namespace: shop}]}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: p}, value: 5, preemptionPolicy: Never}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: v}, spec: {validations: [{expression: "true"}],
 matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}}}
`

func TestTheShortcutVouchesOnlyForValidState(t *testing.T) {
	c, err := New(server.Options{}, parse(guards))
	if err != nil {
		t.Fatal(err)
	}
	damages := []any{nil, "", "not valid!", int64(-1), int64(1 << 40), 0.5, true, map[string]any{}, map[string]any{"a b": "c"}, []any{}, []any{"a", "a"}}
	for _, item := range c.Items {
		target, whole := c.asNew(item.Object)
		if !c.SurelyValid(target, whole) {
			t.Errorf("%s takes the plain path", target)
		}
		refused := 0
		objpath.Walk(whole.Object, func(path objpath.Path, _ any) bool {
			if len(path) == 0 || path[0].Key == "apiVersion" || path[0].Key == "kind" {
				return true
			}
			for _, damage := range damages {
				damaged := whole.DeepCopy()
				path.Set(damaged.Object, damage)
				target, damaged := c.asNew(damaged)
				if refusal := c.refusalOf(target, damaged); refusal != nil {
					if refused++; c.SurelyValid(target, damaged) {
						t.Errorf("%s with %s = %v passes, though: %s", target, path, damage, refusal.Message)
					}
				}
			}
			return true
		})
		if refused == 0 {
			t.Errorf("no damage to %s was refused", target)
		}
	}
}
