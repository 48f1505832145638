package kyverno

import (
	"strconv"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/engine/enginetest"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

const (
	allowed = enginetest.Allowed
	denied  = enginetest.Denied
	unknown = enginetest.Unknown

	podSpec    = `{containers: [{name: c, image: "app:latest"}]}`
	pod        = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: ` + podSpec + `}`
	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: d},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: ` + podSpec + `}}}`
	cronJob = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: j},
  spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "app:latest"}]}}}}}}`
	account = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: default}}`
	shop    = `{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: dev}}}`
	pinned  = `object.spec.containers.all(c, !c.image.endsWith(':latest'))`
)

func configMapWith(metadata string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, ` + metadata + `}}`
}

var (
	stray  = configMapWith("")
	inShop = configMapWith("namespace: shop")
)

// celPolicyOf returns a policy named p for a resource of the core group. A namespaced one is in shop.
func celPolicyOf(kind, resource, spec string) string {
	metadata := "name: p"
	if strings.HasPrefix(kind, "Namespaced") {
		metadata += ", namespace: shop"
	}
	return `{apiVersion: policies.kyverno.io/v1, kind: ` + kind + `, metadata: {` + metadata + `}, spec: {matchConstraints: {resourceRules: [
  {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [` + resource + `]}]}, ` + spec + `}}`
}

func requires(expression string) string {
	return `validations: [{expression: ` + strconv.Quote(expression) + `, message: not so}]`
}

func onConfigMaps(spec string) string { return celPolicyOf("ValidatingPolicy", "configmaps", spec) }
func onPods(spec string) string       { return celPolicyOf("ValidatingPolicy", "pods", spec) }

func exceptionWith(spec string) string {
	return `{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: e, namespace: default},
  spec: {policyRefs: [{name: p, kind: ValidatingPolicy}], ` + spec + `}}`
}

var never = onConfigMaps(requires("false"))

func TestValidatingPolicy(t *testing.T) {
	holds := func(name, expression string) enginetest.Case {
		return enginetest.Case{Name: name, State: []string{shop, onConfigMaps(requires(expression))}, Object: inShop, Want: allowed, Says: []string{"hold: 1 of 1"}}
	}
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{
			Name: "it denies by default", State: []string{never}, Object: stray, Want: denied,
			Says: []string{`admission webhook "vpol.validate.kyverno.svc-fail" denied the request: Policy p failed: not so`, `"code":400`, "admission, Kyverno, p"},
		},
		{Name: "Audit", State: []string{onConfigMaps("validationActions: [Audit], " + requires("false"))}, Object: stray, Want: allowed, Omits: []string{"warning:"}},
		{
			Name: "Warn", State: []string{onConfigMaps("validationActions: [Warn], " + requires("false"))}, Object: stray, Want: allowed,
			Says: []string{"warning: Policy p failed: not so"},
		},
		{Name: "out of admission", State: []string{onConfigMaps("evaluation: {admission: {enabled: false}}, " + requires("false"))}, Object: stray, Want: allowed},
		{
			Name: "a match condition", State: []string{onConfigMaps(`matchConditions: [{name: m, expression: "object.metadata.name == 'other'"}], ` + requires("false"))},
			Object: stray, Want: allowed, Says: []string{"matchConditions[0] is false", `object.metadata.name is "stray"`},
		},
		{
			Name: "variables and a message expression", Object: stray, Want: denied, Says: []string{"failed: stray!"},
			State: []string{onConfigMaps(`variables: [{name: a, expression: object.metadata.name}, {name: b, expression: "variables.a + '!'"}],
  validations: [{expression: "variables.b == ''", messageExpression: "string(variables.b)"}]`)},
		},
		{
			Name: "an error denies, even under Ignore", State: []string{onConfigMaps("failurePolicy: Ignore, " + requires("object.spec.x == 1"))},
			Object: stray, Want: denied, Says: []string{"Policy p error: error: no such key: spec"},
		},
		holds("orValue of a plain value", `object.metadata.name.orValue('') == 'stray'`),
		holds("the request and the Namespace", `request.userInfo.username == 'admin' && namespaceObject.metadata.labels.tier == 'dev'`),
		holds("the libraries", `image('ghcr.io/a/b:1').registry() == 'ghcr.io' && json.unmarshal('{"a":"b"}').a == 'b' && hash.md5('') != ''`),
		{Name: "in its namespace", State: []string{shop, celPolicyOf("NamespacedValidatingPolicy", "configmaps", requires("false"))}, Object: inShop, Want: denied},
		{Name: "in another", State: []string{shop, celPolicyOf("NamespacedValidatingPolicy", "configmaps", requires("false"))}, Object: stray, Want: allowed},
		{Name: "autogen", State: []string{onPods(requires(pinned))}, Object: deployment, Want: denied, Says: []string{`"app:latest"`}},
		{Name: "autogen for a CronJob", State: []string{onPods(requires(pinned))}, Object: cronJob, Want: denied, Says: []string{"not so"}},
		{Name: "autogen for others", State: []string{onPods("autogen: {podControllers: {controllers: [jobs]}}, " + requires(pinned))}, Object: deployment, Want: allowed},
		{
			Name: "an equivalent version", Want: denied, Says: []string{"not so"},
			State: []string{`{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: p}, spec: {matchConstraints: {resourceRules: [{apiGroups: [autoscaling],
  apiVersions: [v2], operations: [CREATE], resources: [horizontalpodautoscalers]}]}, ` + requires("object.apiVersion != 'autoscaling/v2'") + `}}`},
			Object: `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: h},
  spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}}}`,
		},
	})
}

func TestExceptions(t *testing.T) {
	named := func(name string) string {
		return `matchConditions: [{name: m, expression: "object.metadata.name == '` + name + `'"}]`
	}
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "one that matches", State: []string{never, exceptionWith(named("stray"))}, Object: stray, Want: allowed, Says: []string{"PolicyException default/e frees"}},
		{Name: "one that does not", State: []string{never, exceptionWith(named("other"))}, Object: stray, Want: denied},
		{Name: "one that has expired", State: []string{never, exceptionWith(`expiresAt: "2001-01-01T00:00:00Z"`)}, Object: stray, Want: denied},
		{Name: "one for some values frees nothing by itself", State: []string{never, exceptionWith("allowedValues: [a]")}, Object: stray, Want: denied},
		{
			Name: "but the policy can read them", Object: stray, Want: allowed,
			State: []string{onConfigMaps(requires("object.metadata.name in exceptions.allowedValues")), exceptionWith("allowedValues: [stray]")},
		},
	})
}

func TestLookups(t *testing.T) {
	needs := func(expression, why string) enginetest.Case {
		return enginetest.Case{Name: why, State: []string{onConfigMaps(requires(expression))}, Object: stray, Want: unknown, Says: []string{why}}
	}
	gets := onConfigMaps(requires(`dyn(resource.Get('v1', 'configmaps', 'shop', 'stray')) != null`))
	lists := onConfigMaps(requires(`resource.List('v1', 'configmaps', 'shop').items.orValue([]).exists(c, c.metadata.name == 'other')`))
	afterListing := func(expression string) string {
		return onConfigMaps(`variables: [{name: found, expression: "size(resource.List('v1', 'services', 'shop').items.orValue([]))"}],
  validations: [{expression: "variables.found < 9"}, {expression: "` + expression + `"}]`)
	}
	secret := `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}, data: {k: aGlkZGVu}}`
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "an object of the state", State: []string{gets, inShop}, Object: stray, Want: allowed},
		{Name: "one that a whole cluster lacks", State: []string{gets}, Complete: true, Object: stray, Want: denied},
		{Name: "one that a partial state lacks", State: []string{gets}, Object: stray, Want: unknown, Says: []string{"ConfigMap shop/stray, which is not in the input"}},
		{Name: "a list", State: []string{lists, inShop}, Object: stray, Want: denied},
		{
			Name: "an object in another version", Object: stray, Want: allowed,
			State: []string{
				`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h, namespace: shop}, spec: {maxReplicas: 2}}`,
				onConfigMaps(requires(`['v1', 'v2'].all(v, has(dyn(resource.Get('autoscaling/' + v, 'horizontalpodautoscalers', 'shop', 'h')).spec.metrics) == (v == 'v2'))`)),
			},
		},
		{Name: "an empty list", State: []string{lists}, Object: stray, Want: unknown},
		{Name: "that only an earlier validation needs", State: []string{afterListing("false")}, Object: stray, Want: denied},
		{Name: "that a later one needs too", State: []string{afterListing("variables.found > 0")}, Object: stray, Want: unknown},
		{
			Name: "a Secret is not explained", State: []string{secret, onConfigMaps(requires(`resource.Get('v1', 'secrets', 'shop', 's').data.k == ''`))},
			Object: stray, Want: denied, Omits: []string{"aGlkZGVu"},
		},
		needs(`http.Get('unused:').ok == true`, "http.Get, which needs the network"),
		needs(`globalContext.Get('entry', '').ok == true`, "GlobalContextEntry entry"),
		needs(`image.GetMetadata('app').ok == true`, "needs a registry"),
		needs(`random() != ''`, "is random"),
		needs(`object.metadata.name ==`, "does not compile"),
		{Name: "a call that does not decide", State: []string{onConfigMaps(requires(`http.Get('unused:').ok == true || true`))}, Object: stray, Want: allowed},
		{Name: "a policy that only audits", State: []string{onConfigMaps("validationActions: [Audit], " + requires(`random() != ''`))}, Object: stray, Want: allowed},
		{Name: "images", State: []string{celPolicyOf("ImageValidatingPolicy", "pods", requires("false"))}, Object: deployment, Want: unknown},
		{
			Name: "too costly an expression is an error, as in Kyverno", Object: stray, Want: denied, Says: []string{"cost limit exceeded"},
			State: []string{onConfigMaps(requires(`sets.contains(lists.range(1500), lists.range(1500))`))},
		},
	})
}

func TestMutatingPolicy(t *testing.T) {
	mutation := func(kind, field, expression string) string {
		return `mutations: [{patchType: ` + kind + `, ` + field + `: {expression: ` + strconv.Quote(expression) + `}}]`
	}
	applies := func(expression string) string {
		return mutation("ApplyConfiguration", "applyConfiguration", expression)
	}
	patches := func(expression string) string { return mutation("JSONPatch", "jsonPatch", expression) }
	mutating := func(resource, spec string) string { return celPolicyOf("MutatingPolicy", resource, spec) }
	addsOwner := applies(`Object{metadata: Object.metadata{labels: {'owner': 'platform'}}}`)
	broken := patches(`[JSONPatch{op: 'remove', path: '/spec/x'}]`)
	tolerates := applies(`Object{spec: Object.spec{tolerations: [Object.spec.tolerations{key: 'spot', operator: 'Exists'}]}}`)
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{
			Name: "it mends what another would refuse", State: []string{mutating("configmaps", addsOwner), onConfigMaps(requires("has(object.metadata.labels)"))},
			Object: stray, Want: allowed, Says: []string{`"owner":"platform"`, "MutatingPolicy p: changed the object"},
		},
		{
			Name: "a JSON patch", Object: stray, Want: allowed, Says: []string{`"data":{"name":"stray"}`},
			State: []string{mutating("configmaps", patches(`[JSONPatch{op: 'add', path: '/data', value: {'name': object.metadata.name}}]`))},
		},
		{
			Name: "autogen", State: []string{mutating("pods", applies(`Object{spec: Object.spec{hostUsers: false}}`))},
			Object: deployment, Want: allowed, Says: []string{"spec.template.spec.hostUsers"},
		},
		{
			Name: "Kyverno's autogen does not rewrite Object.metadata", State: []string{mutating("pods", addsOwner)},
			Object: deployment, Want: denied, Says: []string{"type mismatch", "spec.autogen.podControllers.controllers"},
		},
		{Name: "an error", State: []string{mutating("configmaps", broken)}, Object: stray, Want: denied, Says: []string{"mpol.validate.kyverno.svc-fail"}},
		{Name: "an error to ignore", State: []string{mutating("configmaps", "failurePolicy: Ignore, "+broken)}, Object: stray, Want: allowed},
		{Name: "an atomic list", State: []string{account, mutating("pods", tolerates)}, Object: pod, Want: denied, Says: []string{"atomic"}},
		{
			Name: "an atomic list, by server-side apply", State: []string{account, mutating("pods", "evaluation: {useServerSideApply: true}, "+tolerates)},
			Object: pod, Want: allowed, Says: []string{`"key":"spot"`},
		},
		{
			Name: "one that cannot be evaluated", State: []string{mutating("configmaps", applies(`Object{data: {'id': random()}}`))},
			Object: stray, Want: allowed, Says: []string{"not evaluated: MutatingPolicy p (it calls random"},
		},
	})
}

func TestSettings(t *testing.T) {
	settings := func(data string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: kyverno, namespace: kyverno}, data: {` + data + `}}`
	}
	inSystem := configMapWith("namespace: kube-system")
	masters := server.Identity{Name: "ann", Groups: []string{"system:masters"}}
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "a denial that the defaults would spare", State: []string{never}, Object: inSystem, Want: unknown, Says: []string{"[*/*,kube-system,*]"}},
		{Name: "a pass there", State: []string{onConfigMaps(requires("true"))}, Object: inSystem, Want: allowed},
		{Name: "no ConfigMap in a whole cluster", State: []string{never}, Complete: true, Object: inSystem, Want: denied},
		{Name: "no filters", State: []string{never, settings("")}, Object: inSystem, Want: denied},
		{Name: "a filter", State: []string{never, settings(`resourceFilters: "[Pod,*,*] [ConfigMap,def*,str*]"`)}, Object: stray, Want: allowed},
		{Name: "a filter for others", State: []string{never, settings(`resourceFilters: "[Pod,*,*][ConfigMap,shop,*]"`)}, Object: stray, Want: denied},
		{Name: "a group", State: []string{never, settings(`excludeGroups: "a, system:m*"`)}, Object: stray, Want: allowed},
		{
			Name: "a user of it who is included", State: []string{never, settings(`excludeGroups: "system:m*", excludeUsernames: "!ann"`)},
			User: masters, Object: stray, Want: denied,
		},
		{
			Name: "a role", State: []string{never, settings(`excludeClusterRoles: "cluster-*"`)},
			User: masters, Object: stray, Want: allowed,
		},
		{Name: "a role of others", State: []string{never, settings(`excludeRoles: "shop:*"`)}, User: masters, Object: stray, Want: denied},
		{
			Name: "a match condition", State: []string{never, settings(`matchConditions: '[{"name": "c", "expression": "false"}]'`)},
			Object: stray, Want: allowed, Says: []string{"the match conditions of its webhooks"},
		},
		{Name: "values that do not parse", State: []string{never, settings(`matchConditions: "[", webhooks: "["`)}, Object: stray, Want: denied},
		{
			Name: "a selector", State: []string{never, shop, settings(`webhooks: '{"namespaceSelector":{"matchLabels":{"tier":"prod"}}}'`)},
			Object: inShop, Want: allowed,
		},
	})
}

func TestItsOwnObjects(t *testing.T) {
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "a policy", Object: never, Want: allowed},
		{Name: "that does not compile", Object: onConfigMaps(requires("1 +")), Want: denied, Says: []string{"validate-policy.kyverno.svc", "spec.validations[0].expression"}},
		{Name: "with a misspelt field", Object: onConfigMaps("validation: []"), Want: denied, Says: []string{"spec.validation"}},
	})
}

func TestEachKindIsAsItsDefinitionSays(t *testing.T) {
	for _, kind := range info.Kinds {
		spec := new(plugin).Definition(kind.GroupKind()).Spec
		if spec.Names.Kind != kind.Kind || (spec.Scope == "Namespaced") != kind.Namespaced {
			t.Errorf("%s is defined as %+v, %s", kind.Kind, spec.Names, spec.Scope)
		}
	}
}

func TestEachDialectHasAnEnvironment(t *testing.T) {
	for _, d := range []dialect{{}, {mutating: true}, {namespace: "shop"}, {mutating: true, namespace: "shop"}} {
		if _, err := (&variant{}).compile(d); err != nil {
			t.Errorf("%+v: %v", d, err)
		}
	}
}
