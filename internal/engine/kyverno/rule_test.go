package kyverno

import (
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/engine/enginetest"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// clusterPolicy returns one named p that enforces, with one rule named r.
func clusterPolicy(spec, rule string) string {
	return `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {validationFailureAction: Enforce, ` + spec + `rules: [{name: r, ` + rule + `}]}}`
}

func ruleFor(kind, body string) string {
	return clusterPolicy("", `match: {any: [{resources: {kinds: [`+kind+`]}}]}, `+body)
}

// second renames a policy, so that it can stand beside another.
func second(policy string) string {
	return strings.Replace(policy, "{name: p}", "{name: q}", 1)
}

// when returns one condition on a query.
func when(query, operator, value string) string {
	return `{all: [{key: "{{ ` + query + ` }}", operator: ` + operator + `, value: ` + value + `}]}`
}

func deniesWhen(query, operator, value string) string {
	return `validate: {deny: {conditions: ` + when(query, operator, value) + `}}`
}

const (
	unmet      = `{all: [{key: a, operator: Equals, value: b}]}`
	needsOwner = `validate: {message: name an owner, pattern: {metadata: {labels: {owner: "?*"}}}}`
	needsPin   = `validate: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}`
)

func TestRulesMatch(t *testing.T) {
	object := configMapWith("namespace: shop, labels: {app: web}, annotations: {a/b: c}")
	var cases []enginetest.Case
	for selection, want := range map[string]enginetest.Verdict{
		`match: {resources: {kinds: [v1/ConfigMap]}}`:                                                 denied,
		`match: {resources: {kinds: ["*"]}}`:                                                          denied,
		`match: {resources: {kinds: [Secret]}}`:                                                       allowed,
		`match: {any: [{resources: {kinds: [Secret]}}, {resources: {kinds: [ConfigMap]}}]}`:           denied,
		`match: {all: [{resources: {kinds: [ConfigMap]}}, {resources: {names: [other]}}]}`:            allowed,
		`match: {resources: {kinds: [ConfigMap], names: ["st*"], namespaces: ["sho?"]}}`:              denied,
		`match: {resources: {kinds: [ConfigMap], operations: [UPDATE]}}`:                              allowed,
		`match: {resources: {kinds: [ConfigMap], selector: {matchLabels: {app: "w*"}}}}`:              denied,
		`match: {resources: {kinds: [ConfigMap], annotations: {"a/*": d}}}`:                           allowed,
		`match: {resources: {kinds: [ConfigMap], namespaceSelector: {matchLabels: {tier: dev}}}}`:     denied,
		`match: {resources: {kinds: [ConfigMap], namespaceSelector: {matchLabels: {tier: prod}}}}`:    allowed,
		`match: {resources: {kinds: [ConfigMap]}, subjects: [{kind: User, name: bob}]}`:               allowed,
		`match: {resources: {kinds: [ConfigMap]}}, exclude: {any: [{clusterRoles: [cluster-admin]}]}`: allowed,
		`match: {resources: {kinds: [ConfigMap]}}, exclude: {any: [{clusterRoles: [view]}]}`:          denied,
		`match: {resources: {kinds: [ConfigMap]}}, exclude: {resources: {namespaces: [shop]}}`:        allowed,
		`match: {resources: {kinds: [ConfigMap]}}, exclude: {resources: {}}`:                          denied,
	} {
		cases = append(cases, enginetest.Case{Name: selection, State: []string{shop, clusterPolicy("", selection+", "+needsOwner)}, Object: object, Want: want})
	}
	enginetest.Run(t, Engine{}, cases)
}

// Kyverno's userinfo.GetRoleRef gives these answers.
func TestRolesOfTheUser(t *testing.T) {
	binding := func(namespace, name, role string) string {
		return `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: ` + name + `, namespace: ` + namespace + `},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ` + role + `}, subjects: [{kind: User, name: ann}]}`
	}
	ann := server.Identity{Name: "ann", Groups: []string{"system:masters"}}
	sparesEditors := clusterPolicy("", `match: {resources: {kinds: [ConfigMap]}}, exclude: {any: [{clusterRoles: [edit]}]}, `+needsOwner)
	listsRoles := ruleFor("ConfigMap", deniesWhen("request.clusterRoles[?!starts_with(@, 'system:')]", "Equals", "[admin, cluster-admin]"))
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "bound in the request's namespace", State: []string{shop, sparesEditors, binding("shop", "a", "edit")}, User: ann, Object: inShop, Want: allowed},
		{Name: "bound in another", State: []string{shop, sparesEditors, binding("default", "a", "edit")}, User: ann, Object: inShop, Want: denied},
		{
			Name: "sorted, and each once", State: []string{shop, listsRoles, binding("shop", "a", "admin"), binding("shop", "b", "admin")},
			User: ann, Object: inShop, Want: denied, Says: []string{"rule r failed"},
		},
	})
}

func TestRulesValidate(t *testing.T) {
	const forConfigMaps = `match: {resources: {kinds: [ConfigMap]}}, `
	owned := ruleFor("ConfigMap", needsOwner)
	inCEL := ruleFor("Pod", `validate: {cel: {expressions: [{expression: "`+pinned+`", message: pin it}]}}`)
	withParams := ruleFor("ConfigMap", `validate: {cel: {paramKind: {apiVersion: v1, kind: Namespace}, paramRef: {name: shop},
  expressions: [{expression: "params.metadata.labels.tier == 'prod'"}]}}`)
	exception := func(spec string) string {
		return `{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e, namespace: default}, spec: {` + spec + `}}`
	}
	const freesAll = `exceptions: [{policyName: p, ruleNames: [r]}], match: {any: [{resources: {kinds: [ConfigMap, Deployment]}}]}`
	byChance := ", conditions: " + when("random('[ab]')", "Equals", "a")
	named := func(name string) string { return ", conditions: " + when("request.name", "Equals", name) }
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{
			Name: "a pattern", State: []string{owned}, Object: stray, Want: denied,
			Says: []string{`"validate.kyverno.svc-fail" denied the request: ` + "\n\nresource ConfigMap/default/stray was blocked due to the following policies \n\n" +
				"p:\n  r: 'validation error: name an owner. rule r failed at path /metadata/labels/'\n"},
		},
		{Name: "that fits", State: []string{owned}, Object: configMapWith("labels: {owner: a}"), Want: allowed},
		{
			Name: "one of several", Object: stray, Want: allowed,
			State: []string{ruleFor("ConfigMap", `validate: {anyPattern: [{metadata: {name: other}}, {metadata: {name: "s*"}}]}`)},
		},
		{
			Name: "none of several", Object: stray, Want: denied, Says: []string{"rule r[0] failed at path /metadata/name/ rule r[1] failed"},
			State: []string{ruleFor("ConfigMap", `validate: {anyPattern: [{metadata: {name: a}}, {metadata: {name: b}}]}`)},
		},
		{Name: "an existing violation", State: []string{owned, stray}, Verb: server.Update, Object: configMapWith("labels: {a: b}"), Want: allowed},
		{Name: "a new one", State: []string{owned, configMapWith("labels: {owner: a}")}, Verb: server.Update, Object: stray, Want: denied},
		{Name: "a delete", State: []string{owned, stray}, Verb: server.Delete, Object: stray, Want: allowed},
		{
			Name: "an override that audits, with a warning", Object: stray, Want: allowed, Says: []string{"warning: policy p.r: validation error"},
			State: []string{clusterPolicy(`emitWarning: true, validationFailureActionOverrides: [{action: Audit, namespaces: ["def*"]}], `, forConfigMaps+needsOwner)},
		},
		{Name: "autogen", State: []string{ruleFor("Pod", needsPin)}, Object: deployment, Want: denied, Says: []string{"autogen-r failed at path /spec/template/spec/"}},
		{Name: "autogen for a CronJob", State: []string{ruleFor("Pod", needsPin)}, Object: cronJob, Want: denied, Says: []string{"autogen-cronjob-r"}},
		{Name: "no autogen beside another kind", State: []string{ruleFor("Pod, Service", needsPin)}, Object: deployment, Want: allowed},
		{Name: "CEL, with autogen", State: []string{inCEL}, Object: cronJob, Want: denied, Says: []string{"autogen-cronjob-r: pin it"}},
		{Name: "CEL with parameters", State: []string{withParams, shop}, Object: stray, Want: denied},
		{Name: "that are not there", State: []string{withParams}, Object: stray, Want: unknown},
		{Name: "an exception", State: []string{owned, exception(freesAll)}, Object: stray, Want: allowed},
		{Name: "which must name the generated rule", State: []string{ruleFor("Pod", needsPin), exception(freesAll)}, Object: deployment, Want: denied},
		{Name: "with conditions that hold", State: []string{owned, exception(freesAll + named("stray"))}, Object: stray, Want: allowed},
		{Name: "with conditions that do not", State: []string{owned, exception(freesAll + named("other"))}, Object: stray, Want: denied},
		{Name: "with conditions that need chance", State: []string{owned, exception(freesAll + byChance)}, Object: stray, Want: unknown},
		{Name: "which a pass does not need", State: []string{owned, exception(freesAll + byChance)}, Object: configMapWith("labels: {owner: a}"), Want: allowed},
		{Name: "manifests to verify", State: []string{ruleFor("ConfigMap", `validate: {manifests: {attestors: [{}]}}`)}, Object: stray, Want: unknown},
		{Name: "a rule that only audits", State: []string{ruleFor("ConfigMap", `validate: {failureAction: Audit, deny: {}}`)}, Object: stray, Want: allowed},
		{
			Name: "autogen for all", Object: deployment, Want: denied,
			State: []string{strings.Replace(ruleFor("Pod", needsPin), "{name: p}", "{name: p, annotations: {"+controllersAnnotation+": all}}", 1)},
		},
		{
			Name: "an override whose selector does not fit", Object: inShop, Want: allowed,
			State: []string{shop, ruleFor("ConfigMap", `validate: {failureAction: Audit, deny: {},
  failureActionOverrides: [{action: Enforce, namespaces: [shop], namespaceSelector: {matchLabels: {tier: prod}}}]}`)},
		},
		{
			Name: "images that a precondition leaves out", Object: deployment, Want: allowed,
			State: []string{ruleFor("Pod", `preconditions: `+unmet+`, verifyImages: [{imageReferences: ["*"]}]`)},
		},
		{Name: "images to verify", State: []string{ruleFor("Pod", `verifyImages: [{imageReferences: ["docker.io/app*"]}]`)}, Object: deployment, Want: unknown},
		{Name: "other images", State: []string{ruleFor("Pod", `verifyImages: [{imageReferences: ["ghcr.io/*"]}]`)}, Object: deployment, Want: allowed},
	})
}

func TestRulesMutate(t *testing.T) {
	const addsOwner = `mutate: {patchStrategicMerge: {metadata: {labels: {"+(owner)": platform}}}}`
	const copiesTeam = `mutate: {patchStrategicMerge: {data: {team: "{{ request.object.metadata.labels.team }}"}}}`
	addsNonce := ruleFor("ConfigMap", `mutate: {patchStrategicMerge: {metadata: {labels: {owner: "{{ random('[a-z]{4}') }}"}}}}`)
	pinsImages := ruleFor("Pod", `verifyImages: [{imageReferences: ["*"]}]`)
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "a merge", State: []string{ruleFor("ConfigMap", addsOwner)}, Object: stray, Want: allowed, Says: []string{`"owner":"platform"`}},
		{Name: "that keeps a value", State: []string{ruleFor("ConfigMap", addsOwner)}, Object: configMapWith("labels: {owner: a}"), Want: allowed, Omits: []string{"platform"}},
		{Name: "autogen", State: []string{ruleFor("Pod", addsOwner)}, Object: deployment, Want: allowed, Says: []string{"spec.template.metadata.labels.owner"}},
		{
			Name: "a JSON patch runs once", Object: configMapWith("finalizers: [a/a]"), Want: allowed, Says: []string{`"finalizers":["a/a","a/b"]`},
			State: []string{ruleFor("ConfigMap", `mutate: {patchesJson6902: "- {op: add, path: /metadata/finalizers/-, value: a/b}"}`)},
		},
		{
			Name: "variables", Object: stray, Want: allowed, Says: []string{`"by":"admin"`},
			State: []string{ruleFor("ConfigMap", `mutate: {patchStrategicMerge: {data: {by: "{{ request.userInfo.username }}"}}}`)},
		},
		{
			Name: "a loop, with autogen", Object: deployment, Want: allowed, Says: []string{`"image":"mirror/app:latest"`},
			State: []string{ruleFor("Pod", `mutate: {foreach: [{list: request.object.spec.containers,
  patchStrategicMerge: {spec: {containers: [{name: "{{ element.name }}", image: "mirror/{{ element.image }}"}]}}}]}`)},
		},
		{
			Name: "a loop that removes from the end", Object: configMapWith("finalizers: [a/a, b/b, a/c]"), Want: allowed, Says: []string{`"finalizers":["b/b"]`},
			State: []string{ruleFor("ConfigMap", `mutate: {foreach: [{list: request.object.metadata.finalizers, order: Descending,
  preconditions: `+when("element", "Equals", `"a/*"`)+`, patchesJson6902: "- {op: remove, path: '/metadata/finalizers/{{elementIndex}}'}"}]}`)},
		},
		{
			Name: "a variable in error", State: []string{ruleFor("ConfigMap", copiesTeam)}, Object: stray, Want: denied,
			Says: []string{`"mutate.kyverno.svc-fail" denied the request: mutation policy p error: failed to apply policy p rules [r: variable substitution failed`},
		},
		{
			Name: "which the failure policy ignores", Object: stray, Want: allowed,
			State: []string{clusterPolicy("failurePolicy: Ignore, ", "match: {resources: {kinds: [ConfigMap]}}, "+copiesTeam)},
		},
		{Name: "chance", State: []string{addsNonce}, Object: stray, Want: allowed, Says: []string{"not evaluated: ClusterPolicy p (it calls random)"}},
		{
			Name: "a denial that it may mend", State: []string{addsNonce, second(ruleFor("ConfigMap", needsOwner))}, Object: stray, Want: unknown,
			Says: []string{"ClusterPolicy p (it calls random) might mend"},
		},
		{
			Name: "a wrong value that it may mend", State: []string{addsNonce}, Object: configMapWith(`labels: {a: "b c"}`), Want: unknown,
			Says: []string{"ClusterPolicy p (it calls random) might mend"},
		},
		{
			Name: "a denial that a digest may mend", State: []string{pinsImages, second(ruleFor("Pod", needsPin))}, Object: deployment, Want: unknown,
			Says: []string{"may first add a digest"},
		},
		{Name: "one that it cannot", State: []string{pinsImages, second(ruleFor("Pod", needsOwner))}, Object: deployment, Want: denied},
	})
}

func TestThePlaceOfAPatternsPath(t *testing.T) {
	object := enginetest.Parse(t, `{kind: Pod, metadata: {labels: {a: x, a/b: z}}, spec: `+podSpec+`}`)
	for written, want := range map[string]string{
		"/spec/containers/0/image/":           "spec.containers[0].image",
		"/spec/containers/0/securityContext/": "spec.containers[0]",
		"/spec/containers/7/":                 "spec.containers",
		"/metadata/labels/a/b/":               "metadata.labels[a/b]",
		"/":                                   "",
	} {
		if got := placeOf(object.Object, written).String(); got != want {
			t.Errorf("%s is at %q, want %q", written, got, want)
		}
	}
}
