package conformance

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of TestMistakes and TestWorkloads")
	rounds = flag.Int("rounds", 1, "how many times the usual number of cases TestMistakes and TestWorkloads try")
)

func pick[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}

// mistakes holds what people get wrong. Each changes the value at a path of an object.
var mistakes = map[string]func(object map[string]any, at objpath.Path, value any){
	"left out":       func(object map[string]any, at objpath.Path, _ any) { at.Remove(object) },
	"left empty":     func(object map[string]any, at objpath.Path, _ any) { at.Set(object, nil) },
	"an empty text":  func(object map[string]any, at objpath.Path, _ any) { at.Set(object, "") },
	"zero":           func(object map[string]any, at objpath.Path, _ any) { at.Set(object, int64(0)) },
	"negative":       func(object map[string]any, at objpath.Path, _ any) { at.Set(object, int64(-1)) },
	"too large":      func(object map[string]any, at objpath.Path, _ any) { at.Set(object, int64(70000)) },
	"a boolean":      func(object map[string]any, at objpath.Path, _ any) { at.Set(object, true) },
	"put in a list":  func(object map[string]any, at objpath.Path, value any) { at.Set(object, []any{value}) },
	"quoted":         retyped(func(text string) string { return text }),
	"in upper case":  retyped(strings.ToUpper),
	"in lower case":  retyped(strings.ToLower),
	"with a space":   retyped(func(text string) string { return text + " " }),
	"too long":       retyped(func(text string) string { return text + strings.Repeat("x", 64) }),
	"another value":  retyped(func(text string) string { return text + "2" }),
	"with a bad key": misspell,
	"written twice": func(object map[string]any, at objpath.Path, value any) {
		if items, ok := value.([]any); ok {
			at.Set(object, append(items, runtime.DeepCopyJSONValue(items).([]any)...))
		}
	},
}

func retyped(change func(string) string) func(map[string]any, objpath.Path, any) {
	return func(object map[string]any, at objpath.Path, value any) { at.Set(object, change(fmt.Sprint(value))) }
}

func misspell(object map[string]any, at objpath.Path, value any) {
	if last := at[len(at)-1]; !last.IsIndex {
		at.Remove(object)
		at[:len(at)-1].Key(last.Key+"s").Set(object, value)
	}
}

// twins is our server beside a real one, with the same objects.
type twins struct {
	ours *server.Server
	real *realCluster
}

func startTwins(t *testing.T, objects []server.Object) twins {
	t.Helper()
	both := twins{real: startControlPlane(t)}
	var err error
	both.ours, err = server.New(server.Options{Version: *kubernetesVersion})
	must(t, err)
	for _, object := range objects {
		request := server.Request{Verb: server.Apply, Target: server.TargetOf(object), Body: toJSON(t, object.Object)}
		both.real.write(t, request, object)
		if response := both.ours.Do(request); !response.Allowed() {
			t.Fatal(response.Status.Message)
		}
	}
	return both
}

func toJSON(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	return data
}

// chosen matches what each server picks for itself, where a message shows it.
var chosen = regexp.MustCompile(`10\.\d+\.\d+\.\d+|kube-api-access-\w{5}|0x[0-9a-f]{6,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}` +
	`|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ|resourceVersion\\*":\\*"\d+`)

// compare makes a dry run on both servers, and reports whether it is allowed.
func (both twins) compare(t *testing.T, name string, request server.Request) bool {
	t.Helper()
	request.DryRun = true
	send := func(request server.Request) *server.Response {
		response, err := both.real.Send(t.Context(), request)
		must(t, err)
		return response
	}
	var codes [2]int
	var words [2]string
	for i, do := range []func(server.Request) *server.Response{both.ours.Do, send} {
		request := request
		if request.Verb == server.Update {
			request.Body = server.WithCurrentVersion(do, request)
		}
		response := do(request)
		said := slices.Sorted(slices.Values(response.Warnings))
		if !response.Allowed() {
			said = append(said, stable.Sorted(response.Status).Message)
		}
		codes[i], words[i] = response.Code, chosen.ReplaceAllString(strings.Join(said, "\n"), "…")
	}
	report := t.Errorf
	if *otherControlPlane != "" && codes[0] == codes[1] {
		report = t.Logf // an emulation keeps the newest release's wording
	}
	if codes[0] != codes[1] || words[0] != words[1] {
		report("%s of %s, %s:\n  ours %d %s\n  real %d %s", request.Verb, request.Target, name, codes[0], words[0], codes[1], words[1])
	}
	return codes[1] < 300
}

// TestMistakes makes one ordinary mistake at a time in valid objects, and sends the result as a new object and as a change.
func TestMistakes(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/ordinary.yaml")
	must(t, err)
	objects := objectsOf(t, string(text))
	both, random := startTwins(t, objects), rand.New(rand.NewPCG(*seed, 0))
	both.real.waitFor(t, "/api/v1/namespaces/shop/serviceaccounts/default")

	verdicts := map[bool]int{}
	for range 400 * *rounds {
		object, verb := pick(random, objects...).DeepCopy(), pick(random, server.Create, server.Update, server.Apply, server.Apply)
		if verb == server.Create || verb == server.Apply && random.IntN(2) == 0 {
			object.SetName(object.GetName() + "-new")
		}
		request := server.Request{Verb: verb, Target: server.TargetOf(object), FieldValidation: pick(random, "Strict", "Strict", "Warn")}
		var paths []objpath.Path
		objpath.Walk(object.Object, func(path objpath.Path, _ any) bool {
			paths = append(paths, path)
			return true
		})
		at, mistake := pick(random, paths...), pick(random, slices.Sorted(maps.Keys(mistakes))...)
		value, _ := at.Get(object.Object)
		mistakes[mistake](object.Object, at, value)
		request.Body = toJSON(t, object.Object)
		verdicts[both.compare(t, at.String()+" "+mistake, request)]++
	}
	if t.Logf("%d allowed, %d refused", verdicts[true], verdicts[false]); verdicts[true] == 0 || verdicts[false] == 0 {
		t.Error("the cases must show both verdicts")
	}
}

// TestFieldsOfLaterReleases needs a real older release, since one that is emulated knows the fields as we do.
func TestFieldsOfLaterReleases(t *testing.T) {
	if *otherControlPlane == "" {
		t.Skip("needs -control-plane")
	}
	const template = `{"spec":{"template":{"spec":{"volumes":[{"name":"a","emptyDir":{"mode":448}}]}}}}`
	object := objectsOf(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}], volumes: [{name: a, emptyDir: {}}]}}}}`)[0]
	both := startTwins(t, []server.Object{object})
	objpath.Of("spec", "template", "spec", "volumes").Index(0).Key("emptyDir").Key("mode").Set(object.Object, int64(448))
	whole := toJSON(t, object.Object)

	for _, request := range []server.Request{
		{Verb: server.Apply, Body: whole},
		{Verb: server.Update, Body: whole},
		{Verb: server.Create, Body: []byte(strings.Replace(string(whole), `"name":"web"`, `"name":"new"`, 1))},
		{Verb: server.Patch, PatchType: types.MergePatchType, Body: []byte(template)},
		{Verb: server.Patch, PatchType: types.StrategicMergePatchType, Body: []byte(template)},
		{Verb: server.Patch, PatchType: types.JSONPatchType, Body: []byte(`[{"op":"add","path":"/spec/template/spec/volumes/0/emptyDir/mode","value":448}]`)},
	} {
		request.Target = server.TargetOf(object)
		for _, request.FieldValidation = range []string{"Strict", "Warn", "Ignore"} {
			both.compare(t, "with emptyDir.mode under "+request.FieldValidation, request)
		}
	}
}
