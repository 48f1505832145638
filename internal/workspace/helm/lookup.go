package helm

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/secret"
)

// The state can be large, and few charts read it. So the child notes what a chart
// looks up, and the chart is rendered again if the state has an answer.

// query holds the arguments of `lookup`. With no Name it asks for a list, and with no Namespace for all of them.
type query struct {
	APIVersion, Kind, Namespace, Name string
}

// answer holds a JSON list of at least one object.
type answer struct {
	Query   query
	Objects json.RawMessage
}

// lookup is the template function.
func (r *rendering) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	asked := query{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
	objects := []any{}
	if i := slices.IndexFunc(r.Answers, func(a answer) bool { return a.Query == asked }); i >= 0 {
		_ = utiljson.Unmarshal(r.Answers[i].Objects, &objects) // We wrote it. Each call gets a copy, since a template can change it.
	} else if !slices.Contains(r.Unanswered, asked) {
		r.Unanswered = append(r.Unanswered, asked)
	}
	switch {
	case name == "":
		return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": map[string]any{}, "items": objects}, nil
	case len(objects) == 0:
		return map[string]any{}, nil
	}
	return objects[0].(map[string]any), nil
}

// find answers a query. An object that names no namespace is in the default one, or in none. Of two with one name, the later counts.
func (q query) find(objects []*unstructured.Unstructured, defaultNamespace string, veil *secret.Veil) (answer, bool) {
	found := map[string]any{}
	for _, object := range objects {
		if object.GetKind() != q.Kind || object.GetAPIVersion() != q.APIVersion || q.Name != "" && object.GetName() != q.Name {
			continue
		}
		namespace := object.GetNamespace()
		if q.Namespace == "" || q.Namespace == namespace || namespace == "" && q.Namespace == defaultNamespace {
			found[q.key(object)] = veil.Object(AsStored(object))
		}
	}
	list, _ := json.Marshal(sortedValues(found)) // it came from JSON
	return answer{Query: q, Objects: list}, len(found) > 0
}

func (q query) key(object *unstructured.Unstructured) string {
	if q.Namespace != "" {
		return object.GetName()
	}
	return object.GetNamespace() + "/" + object.GetName()
}

// AsStored moves a Secret's stringData into its data, as the server does.
func AsStored(object *unstructured.Unstructured) map[string]any {
	plain, ok := object.Object["stringData"].(map[string]any)
	if !ok || object.GetKind() != "Secret" {
		return object.Object
	}
	data := map[string]any{}
	given, _ := object.Object["data"].(map[string]any)
	maps.Copy(data, given)
	for key, value := range plain {
		text, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	stored := maps.Clone(object.Object)
	stored["data"] = data
	delete(stored, "stringData")
	return stored
}
