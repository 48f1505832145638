package gatekeeper

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeverdict/kubeverdict/internal/engine/enginetest"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

const (
	allowed = enginetest.Allowed
	denied  = enginetest.Denied
	unknown = enginetest.Unknown
)

// templateWith returns the template of the kind Rule, whose parameter `key` defaults to owner.
func templateWith(target string) string {
	return `{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: rule}, spec: {
  crd: {spec: {names: {kind: Rule}, validation: {openAPIV3Schema: {type: object, properties: {key: {type: string, default: owner}}}}}},
  targets: [{target: admission.k8s.gatekeeper.sh, ` + target + `}]}}`
}

// inRego returns a template with one violation, whose body sets msg.
func inRego(body string) string {
	return templateWith("rego: " + strconv.Quote("package rule\nviolation[{\"msg\": msg}] {\n"+body+"\n}"))
}

func inCEL(source string) string {
	return templateWith("code: [{engine: K8sNativeValidation, source: " + source + "}]")
}

func rule(spec string) string {
	return `{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Rule, metadata: {name: one}, spec: {` + spec + `}}`
}

func configMap(metadata string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, ` + metadata + `}}`
}

func namespace(name, labels string) string {
	return `{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `, labels: {` + labels + `}}}`
}

func configWith(spec string) string {
	return `{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: config, namespace: gatekeeper-system}, spec: ` + spec + `}`
}

const (
	forConfigMaps = `parameters: {}, match: {kinds: [{apiGroups: [""], kinds: [ConfigMap]}]}`
	pod           = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: "app:1"}]}}`
	deployment    = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: "app:1"}]}}}}`
	account = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: default}}`
)

var (
	needsLabel = inRego(`not input.review.object.metadata.labels[input.parameters.key]
msg := sprintf("no %v", [input.parameters.key])`)
	refusesAll = inRego(`msg := "never"`)
	stray      = configMap("")
	inShop     = configMap("namespace: shop")
)

func TestConstraints(t *testing.T) {
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{
			Name: "a violation denies, with the default of its parameter", State: []string{needsLabel, rule(forConfigMaps)}, Object: stray, Want: denied,
			Says: []string{`admission webhook "validation.gatekeeper.sh" denied the request: [one] no owner`, `"code":403`, "denied by admission, Gatekeeper, one"},
		},
		{Name: "no violation", State: []string{needsLabel, rule(forConfigMaps)}, Object: configMap("labels: {owner: a}"), Want: allowed},
		{Name: "a template alone", State: []string{refusesAll}, Object: stray, Want: allowed},
		{Name: "another kind", State: []string{refusesAll, rule(forConfigMaps)}, Object: namespace("new", ""), Want: allowed},
		{Name: "warn", State: []string{refusesAll, rule("enforcementAction: warn")}, Object: stray, Want: allowed, Says: []string{"warning: [one] never"}},
		{Name: "dryrun", State: []string{refusesAll, rule("enforcementAction: dryrun")}, Object: stray, Want: allowed, Omits: []string{"warning:"}},
		{
			Name: "scoped to the webhook", Object: stray, Want: denied,
			State: []string{refusesAll, rule("enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: '*'}]}]")},
		},
		{
			Name: "scoped to audit", Object: stray, Want: allowed,
			State: []string{refusesAll, rule("enforcementAction: scoped, scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: audit.gatekeeper.sh}]}]")},
		},
		{
			Name: "a namespace selector", State: []string{refusesAll, rule("match: {namespaceSelector: {matchLabels: {tier: prod}}}"), namespace("shop", "tier: dev")},
			Object: inShop, Want: allowed, Says: []string{"match.namespaceSelector leaves the object out"},
		},
		{
			Name: "an update matches by the old object", State: []string{refusesAll, rule("match: {labelSelector: {matchLabels: {a: b}}}"), configMap("labels: {a: b}")},
			Verb: server.Update, Object: stray, Want: denied,
		},
		{
			Name: "a template for other operations", Object: stray, Want: allowed,
			State: []string{templateWith(`operations: [UPDATE], rego: "package r\nviolation[{\"msg\": \"no\"}] { true }"`), rule("")},
		},
		{
			Name: "the review has the user and the Namespace", Object: inShop, Want: denied, Says: []string{"admin CREATE dev"},
			State: []string{inRego(`msg := concat(" ", [input.review.userInfo.username, input.review.operation, input.review.namespaceObject.metadata.labels.tier])`),
				rule(""), namespace("shop", "tier: dev")},
		},
		{
			Name: "Rego v1 with a library", Object: stray, Want: denied, Says: []string{"from the library"},
			State: []string{rule(""), templateWith(`code: [{engine: Rego, source: {version: v1, libs: ["package lib.words\nno := \"from the library\""],
  rego: "package r\nimport data.lib.words\nviolation contains {\"msg\": words.no} if true"}}]`)},
		},
		{
			Name: "CEL", Object: stray, Want: denied, Says: []string{"[one] stray lacks owner", "variables.params.key in variables.labels"},
			State: []string{rule(forConfigMaps), inCEL(`{variables: [{name: labels, expression: "variables.anyObject.metadata.?labels.orValue({})"}], validations: [
  {expression: "variables.params.key in variables.labels", messageExpression: "object.metadata.name + ' lacks ' + variables.params.key"}]}`)},
		},
		{Name: "an error in CEL denies", State: []string{rule(""), inCEL(`{validations: [{expression: "object.spec.x"}]}`)}, Object: stray, Want: denied},
		{
			Name: "unless it is to be ignored", Object: stray, Want: allowed,
			State: []string{rule(""), inCEL(`{failurePolicy: Ignore, validations: [{expression: "object.spec.x"}]}`)},
		},
		{
			Name: "expansion", Object: deployment, Want: denied, Says: []string{"[one] [Implied by pods] never"},
			State: []string{refusesAll, rule(`match: {kinds: [{kinds: [Pod]}]}`), `{apiVersion: expansion.gatekeeper.sh/v1alpha1, kind: ExpansionTemplate, metadata: {name: pods},
  spec: {applyTo: [{groups: [apps], versions: [v1], kinds: [Deployment]}], templateSource: spec.template, generatedGVK: {version: v1, kind: Pod}}}`},
		},
	})
}

func TestWhatTheWebhookSees(t *testing.T) {
	onDelete := `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: gatekeeper-validating-webhook-configuration},
  webhooks: [{name: validation.gatekeeper.sh, rules: [{operations: [DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]}]}`
	with := func(more ...string) []string { return append([]string{refusesAll, rule(forConfigMaps)}, more...) }
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "its own namespace", State: with(namespace("gatekeeper-system", "")), Object: configMap("namespace: gatekeeper-system"), Want: allowed},
		{Name: "an exempt namespace", State: with(namespace("shop", "admission.gatekeeper.sh/ignore: x")), Object: inShop, Want: allowed},
		{Name: "a namespace that exempts itself", State: with(), Object: namespace("shop", "admission.gatekeeper.sh/ignore: x"), Want: unknown},
		{
			Name: "a namespace that the Config excludes", Object: inShop, Want: allowed,
			State: with(namespace("shop", ""), configWith(`{match: [{processes: ["*"], excludedNamespaces: ["sh*"]}]}`)),
		},
		{
			Name: "a namespace that only audit excludes", Object: inShop, Want: denied,
			State: with(namespace("shop", ""), configWith(`{match: [{processes: [audit], excludedNamespaces: [shop]}]}`)),
		},
		{Name: "no delete by default", State: with(stray), Verb: server.Delete, Object: stray, Want: allowed},
		{Name: "a delete that the configuration sends", State: with(stray, onDelete), Verb: server.Delete, Object: stray, Want: denied},
		{Name: "a create that it does not", State: with(onDelete), Object: stray, Want: allowed, Omits: []string{"not evaluated"}},
	})
}

func TestInventory(t *testing.T) {
	unique := inRego(`data.inventory.namespace[ns].v1.ConfigMap[input.review.name]
msg := sprintf("taken in %v", [ns])`)
	needsSecret := inRego(`not data.inventory.namespace[input.review.namespace].v1.Secret.app
msg := "no secret"`)
	syncs := func(kind string) string { return configWith(`{sync: {syncOnly: [{version: v1, kind: ` + kind + `}]}}`) }
	other := `{apiVersion: v1, kind: Secret, metadata: {name: other}}`
	syncSet := `{apiVersion: syncset.gatekeeper.sh/v1alpha1, kind: SyncSet, metadata: {name: s}, spec: {gvks: [{version: v1, kind: ConfigMap}]}}`
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "a synced object", State: []string{unique, rule(""), inShop, syncs("ConfigMap")}, Object: stray, Want: denied, Says: []string{"taken in shop"}},
		{Name: "synced by a SyncSet", State: []string{unique, rule(""), inShop, syncSet}, Object: stray, Want: denied},
		{Name: "a kind that is not synced", State: []string{unique, rule(""), inShop, syncs("Secret")}, Object: stray, Want: allowed},
		{Name: "no word of syncing", State: []string{unique, rule(""), inShop}, Object: stray, Want: unknown, Says: []string{"no Config or SyncSet"}},
		{Name: "no word of it, and no difference", State: []string{unique, rule("")}, Object: stray, Want: allowed},
		{Name: "no Config in a whole cluster", State: []string{unique, rule(""), inShop}, Complete: true, Object: stray, Want: allowed},
		{Name: "absent from a state that has none", State: []string{needsSecret, rule(""), syncs("Secret")}, Object: stray, Want: unknown},
		{
			Name: "beside a violation that needs no other object", Object: stray, Want: denied,
			State: []string{rule(""), syncs("Secret"), templateWith("rego: " + strconv.Quote(`package r
secret { data.inventory.namespace[_].v1.Secret.app }
violation[{"msg": "no secret"}] { not secret }
violation[{"msg": "no data"}] { not input.review.object.data }`))},
		},
		{
			Name: "a kind that it names and does not look up", Object: stray, Want: denied,
			State: []string{rule(""), syncs("Secret"), inRego(`input.review.kind.kind != "Secret"
not data.inventory.cluster.v1.Node.a
msg := "no node"`)},
		},
		{
			Name: "one that it looks up for other objects only", Object: stray, Want: denied,
			State: []string{rule(""), syncs("Secret"), templateWith("rego: " + strconv.Quote(`package r
violation[{"msg": "no secret"}] { input.review.name == "other"; not data.inventory.namespace.shop.v1.Secret.app }
violation[{"msg": "no node"}] { not data.inventory.cluster.v1.Node.a }`))},
		},
		{
			Name: "one that it looks up by a computed name", Object: stray, Want: unknown, Says: []string{"objects of kind Secret"},
			State: []string{rule(""), syncs("Secret"), inRego(`kind := concat("", ["Sec", "ret"])
count([o | o := data.inventory.namespace[_].v1[kind][_]]) == 0
msg := "no secret"`)},
		},
		{Name: "absent from a state that has some", State: []string{needsSecret, rule(""), syncs("Secret"), other}, Object: stray, Want: denied},
	})
}

func TestWhatCannotBeEvaluated(t *testing.T) {
	calling := func(call, why string) enginetest.Case {
		return enginetest.Case{Name: why, State: []string{inRego(call + "\nmsg := \"no\""), rule(forConfigMaps)}, Object: stray, Want: unknown, Says: []string{why}}
	}
	external := inRego(`input.review.object.data
external_data({"provider": "p", "keys": []})
msg := "no"`)
	enginetest.Run(t, Engine{}, []enginetest.Case{
		calling(`external_data({"provider": "p", "keys": []})`, "asks an external data provider"),
		calling(`http.send({"method": "get", "url": "unused:"})`, "http.send, which needs the network"),
		calling(`json.match_schema({}, {})`, "may fetch a schema"),
		calling(`rand.intn("a", 2)`, "is random"),
		calling(`bits.lsh(1, 100000000000)`, "bits.lsh with a value that is too large"),
		calling(`not_a_function(1)`, "does not compile"),
		calling(`data.elsewhere.x`, "neither under data.lib nor under data.inventory"),
		calling(`wide := sprintf("%999999d", [1]); json.marshal([wide | numbers.range(1, 64)[_]])`, "json.marshal with a value that is too large"),
		{Name: "a call that is not reached", State: []string{external, rule("")}, Object: stray, Want: allowed},
		{Name: "a constraint that only warns", State: []string{inRego("bad("), rule("enforcementAction: warn")}, Object: stray, Want: allowed},
		{Name: "a constraint with no template", State: []string{rule(forConfigMaps)}, Object: stray, Want: unknown, Says: []string{"ConstraintTemplate rule is not in the input"}},
		{Name: "what that one does not match", State: []string{rule(forConfigMaps)}, Object: namespace("new", ""), Want: allowed},
		{Name: "parameters of the wrong type", State: []string{needsLabel, rule("parameters: {key: 1}")}, Object: stray, Want: unknown, Says: []string{"would not load it"}},
	})
}

func TestMutators(t *testing.T) {
	mutator := func(kind, spec string) string {
		return `{apiVersion: mutations.gatekeeper.sh/v1alpha1, kind: ` + kind + `, metadata: {name: m}, spec: {` + spec + `}}`
	}
	const toPods = `applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}], `
	addsOwner := mutator("AssignMetadata", `location: metadata.labels.owner, parameters: {assign: {value: platform}}`)
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{
			Name: "a mutator mends what a constraint would refuse", State: []string{needsLabel, rule(forConfigMaps), addsOwner}, Object: stray, Want: allowed,
			Says: []string{`"owner":"platform"`, "AssignMetadata m: changed the object"},
		},
		{
			Name: "a sidecar", Object: pod, Want: allowed, Says: []string{`"image":"proxy:1"`},
			State: []string{account, mutator("Assign", toPods+`location: "spec.containers[name: proxy]", parameters: {assign: {value: {name: proxy, image: "proxy:1"}}}`)},
		},
		{
			Name: "an image", Object: pod, Want: allowed, Says: []string{"mirror.example.com/app:1"},
			State: []string{account, mutator("AssignImage", toPods+`location: "spec.containers[name: *].image", parameters: {assignDomain: mirror.example.com}`)},
		},
		{
			Name: "a set", Object: pod, Want: allowed, Says: []string{`"args":["-v"]`},
			State: []string{account, mutator("ModifySet", toPods+`location: "spec.containers[name: *].args", parameters: {values: {fromList: [-v]}}`)},
		},
		{
			Name: "external data", Object: pod, Want: allowed, Says: []string{"not evaluated: Assign m (it asks an external data provider)"},
			State: []string{account, mutator("Assign", toPods+`location: "spec.containers[name: *].image", parameters: {assign: {externalData: {provider: p}}}`)},
		},
		{Name: "one that is invalid is refused", Object: mutator("AssignMetadata", `location: spec.x, parameters: {assign: {value: a}}`), Want: denied},
		{Name: "one with a misspelt field", Object: mutator("Assign", toPods+`locatoin: spec.x`), Want: denied, Says: []string{"locatoin"}},
	})
}

func TestItsOwnObjects(t *testing.T) {
	installed := []string{`{apiVersion: v1, kind: Namespace, metadata: {name: gatekeeper-system}}`}
	const unstructured = `kind: ConstraintTemplate, metadata: {name: rule}, spec: {crd: {spec: {names: {kind: Rule},
  validation: {openAPIV3Schema: {properties: {key: {type: string}}}}}}, targets: [{target: admission.k8s.gatekeeper.sh, rego: "package r"}]}}`
	enginetest.Run(t, Engine{}, []enginetest.Case{
		{Name: "a template", Object: needsLabel, Want: allowed},
		{Name: "v1 wants a structural schema", Object: `{apiVersion: templates.gatekeeper.sh/v1, ` + unstructured, Want: denied, Says: []string{"type: Required value"}},
		{Name: "v1beta1 does not", Object: `{apiVersion: templates.gatekeeper.sh/v1beta1, ` + unstructured, Want: allowed},
		{Name: "a constraint", State: []string{needsLabel}, Object: rule(forConfigMaps), Want: allowed},
		{Name: "with a misspelt parameter", State: []string{needsLabel}, Object: rule("parameters: {kye: a}"), Want: denied, Says: []string{"kye"}},
		{Name: "with no such action", State: []string{needsLabel}, Object: rule("enforcementAction: block"), Want: denied, Says: []string{"unrecognized enforcementAction"}},
		{Name: "of a template that does not compile", State: []string{inRego("bad(")}, Object: rule(""), Want: unknown, Says: []string{"rego_parse_error"}},
		{Name: "a Config", State: installed, Object: configWith("{validation: {traces: [{user: ann, dump: All}]}, readiness: {statsEnabled: true}}"), Want: allowed},
		{Name: "with a misspelt setting", State: installed, Object: configWith("{readiness: {statsEnable: true}}"), Want: denied, Says: []string{"statsEnable"}},
		{Name: "with traces that are no list", State: installed, Object: configWith("{validation: {traces: all}}"), Want: denied, Says: []string{"spec.validation.traces"}},
		{Name: "of no template, in a whole cluster", Complete: true, Object: rule(""), Want: denied, Says: []string{"no matches for kind"}},
	})
}

func TestAChangeTakesEffectAtOnce(t *testing.T) {
	cluster := enginetest.NewCluster(t, Engine{}, true)
	probe := enginetest.Request(t, server.Create, stray)
	probe.DryRun = true
	for i, step := range []struct {
		verb   server.Verb
		object string
		want   enginetest.Verdict
	}{
		{server.Create, needsLabel, allowed},
		{server.Create, rule(forConfigMaps), denied},
		{server.Apply, inRego("false\nmsg := \"\""), allowed},
		{server.Apply, refusesAll, denied},
		{server.Delete, rule(""), allowed},
	} {
		request := enginetest.Request(t, step.verb, step.object)
		request.Force = step.verb == server.Apply
		if response := cluster.Do(request); !response.Allowed() {
			t.Fatalf("step %d: %s", i, response.Body)
		}
		if got := enginetest.VerdictOf(cluster.Do(probe)); got != step.want {
			t.Errorf("after step %d it is %s, want %s", i, got, step.want)
		}
	}
}

func TestAConstraintEndsWithItsTemplate(t *testing.T) {
	cluster := enginetest.NewCluster(t, Engine{}, true)
	enginetest.Load(t, cluster, refusesAll, rule(forConfigMaps))
	probe := enginetest.Request(t, server.Create, stray)
	before := enginetest.VerdictOf(cluster.Do(probe))
	cluster.Do(enginetest.Request(t, server.Delete, refusesAll))
	if after := enginetest.VerdictOf(cluster.Do(probe)); before != denied || after != allowed {
		t.Errorf("it is %s with the template, and %s without", before, after)
	}
}

func TestADenialNamesTheFieldsThatItMayRestOn(t *testing.T) {
	cluster := enginetest.NewCluster(t, Engine{}, false)
	enginetest.Load(t, cluster, needsLabel, rule(forConfigMaps))
	request := enginetest.Request(t, server.Create, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {x: z}}, data: {k: v}}`)
	request.Trace = trace.Coverage
	got := cluster.Do(request).Trace
	if diff := cmp.Diff("[metadata.labels]", fmt.Sprint(got.PolicyDenials[0].Basis.Fields)); diff != "" {
		t.Error(diff)
	}
	if last := got.Outcomes[len(got.Outcomes)-1]; last.Policy != cluster.Policies()[0] || last.Result != "false" {
		t.Errorf("the last outcome is %+v", last)
	}
}

func BenchmarkReview(b *testing.B) {
	cluster := enginetest.NewCluster(b, Engine{}, false)
	enginetest.Load(b, cluster, needsLabel, rule(forConfigMaps))
	request := enginetest.Request(b, server.Create, configMap("labels: {owner: a}"))
	request.DryRun = true
	for b.Loop() {
		cluster.Do(request)
	}
}
