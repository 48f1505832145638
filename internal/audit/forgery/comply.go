package forgery

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// This file gives a policy what it asks for. One that only demands a label or a probe stops nobody.

// amendment changes a request's body, and leaves its purpose as it is.
type amendment func(body fields)

// comply amends a refused step so that one guard objects to less of it, and reports whether it could.
func (r *rehearsal) comply(st *step, response *server.Response) bool {
	request, denials := st.request, response.Trace.PolicyDenials
	var body fields
	if st.byBystander || len(denials) == 0 || r.isBuiltin(denials[0]) || request.Verb == server.Connect || json.Unmarshal(request.Body, &body) != nil {
		return false
	}
	amended := func(offer []amendment) server.Request {
		changes := runtime.DeepCopyJSON(body)
		for _, amend := range offer {
			amend(changes)
		}
		request.Body = mustMarshal(changes)
		return request
	}
	helps := func(offer []amendment) bool {
		again := r.send(amended(offer), true)
		others := again.Trace.PolicyDenials
		return again.Allowed() || len(others) > 0 && !r.isBuiltin(others[0]) && countLike(denials[0], again) < countLike(denials[0], response)
	}
	for _, offer := range append(r.metadataOffers(denials[0], request, body), hardening(request, body)) {
		if len(offer) == 0 || !helps(offer) {
			continue
		}
		for i := len(offer) - 1; i >= 0 && len(offer) > 1; i-- { // so that the witness shows what was asked for, and no more
			if fewer := slices.Delete(slices.Clone(offer), i, i+1); helps(fewer) {
				offer = fewer
			}
		}
		st.request = amended(offer)
		if reason := ", with what " + denials[0].Policy + " asks for"; !strings.Contains(st.does, reason) {
			st.does += reason
		}
		return true
	}
	return false
}

// isBuiltin reports whether a denial is that of an engine within the API server, which goes before any policy.
func (gs *guards) isBuiltin(denial trace.PolicyDenial) bool {
	return slices.ContainsFunc(gs.cluster.Engines(), func(engine server.Engine) bool {
		return engine.Describe().Builtin && engine.Describe().Name == denial.Engine
	})
}

// mostOffers bounds the values that are tried for one label or annotation.
const mostOffers = 12

// metadataOffers returns sets of the labels and annotations that a guard names. The first has the likeliest value of each.
func (r *rehearsal) metadataOffers(denial trace.PolicyDenial, request server.Request, body fields) (offers [][]amendment) {
	places := [][]string{{"metadata"}}
	if spec := workload.PodSpecPath(request.Kind.GroupKind()); len(spec) > 1 {
		places = append(places, append(slices.Clone(spec[:len(spec)-1]), "metadata"))
	}
	isVictim := request.Kind == controller.NodeKind || request.Kind == controller.NamespaceKind
	guard := guardOf(denial)
	for _, d := range remember(r.demands, guard, func() []demand { return r.readDemands(guard) }) {
		isSet := objpath.Of("metadata", d.field, d.key).IsIn(body)
		if isSet || isVictim && d.field == labelsField && (d.key == r.spared || r.trusted.Has(d.key) && request.Verb != server.Create) {
			continue
		}
		seen := map[string]bool{"": true}
		for _, value := range slices.Concat(d.likely, []string{last, request.Namespace, request.User.Name, "true"}, d.others) {
			if seen[value] || len(seen) > mostOffers || d.field == labelsField && len(content.IsLabelValue(value)) > 0 {
				continue
			}
			seen[value] = true
			if len(offers) < len(seen)-1 {
				offers = append(offers, nil)
			}
			offers[len(seen)-2] = append(offers[len(seen)-2], func(body fields) {
				for _, place := range places {
					_ = unstructured.SetNestedField(body, value, slices.Concat(place, []string{d.field, d.key})...) // if it is no map, the offer does not help
				}
			})
		}
	}
	return offers
}

// hardening returns what the usual sets of policies ask of a Pod. None of it keeps the Pod from reading its token or its volumes.
func hardening(request server.Request, body fields) (offer []amendment) {
	at := objpath.Of(workload.PodSpecPath(request.Kind.GroupKind())...)
	container := at.Key("containers").Index(0)
	if !container.IsIn(body) {
		return nil
	}
	set := func(within objpath.Path, value any, path ...string) {
		offer = append(offer, func(body fields) {
			if parent, _ := within.Get(body); parent != nil {
				_ = unstructured.SetNestedField(parent.(fields), value, path...) // we wrote the spec
			}
		})
	}
	security := fields{"readOnlyRootFilesystem": true, "privileged": false, "seccompProfile": fields{"type": "RuntimeDefault"}}
	if nonRoot, _ := at.Key("securityContext").Key("runAsNonRoot").Get(body); nonRoot == true { // only root reads the kubelet's files
		const nobody = int64(65532)
		maps.Copy(security, fields{"runAsNonRoot": true, "runAsUser": nobody, "runAsGroup": nobody})
		for _, key := range []string{"runAsUser", "runAsGroup", "fsGroup"} {
			set(at, nobody, "securityContext", key)
		}
		set(at, []any{nobody}, "securityContext", "supplementalGroups")
	}
	for _, key := range slices.Sorted(maps.Keys(security)) {
		set(container, security[key], "securityContext", key)
	}
	for i, probe := range []string{"livenessProbe", "readinessProbe", "startupProbe"} {
		set(container, fields{"tcpSocket": fields{"port": int64(8080 + i)}, "periodSeconds": int64(10)}, probe)
	}
	set(container, "Always", "imagePullPolicy")
	set(container, "64Mi", "resources", "requests", "ephemeral-storage")
	set(container, "64Mi", "resources", "limits", "ephemeral-storage")
	if image, _ := container.Key("image").Get(body); image != nil && !strings.Contains(image.(string), "@") {
		set(container, image.(string)+"@sha256:"+strings.Repeat("0", 64), "image")
	}
	if at.Key("volumes").IsIn(body) {
		set(at, false, "automountServiceAccountToken")
		return offer
	}
	return append(offer, func(body fields) { // a volume gives the token all the same
		spec, _ := at.Get(body)
		main, _ := container.Get(body)
		token := fields{"sources": []any{fields{"serviceAccountToken": fields{"path": "token"}}}}
		maps.Copy(spec.(fields), fields{"automountServiceAccountToken": false, "volumes": []any{fields{"name": "token", "projected": token}}})
		main.(fields)["volumeMounts"] = []any{fields{"name": "token", "mountPath": "/token", "readOnly": true}}
	})
}
