package fields

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

var deployment = reflect.TypeFor[*appsv1.Deployment]()

func inPodSpec(fields string) string {
	return `{"spec":{"template":{"spec":{` + fields + `}}}}`
}

func TestFind(t *testing.T) {
	const withMode = `"volumes":[{"name":"a"},{"emptyDir":{"mode":448},"name":"b"}]`
	for _, test := range []struct {
		minor      int
		body, want string
	}{
		{34, inPodSpec(withMode), "spec.template.spec.volumes[1].emptyDir.mode since 37"},
		{36, inPodSpec(withMode), "spec.template.spec.volumes[1].emptyDir.mode since 37"},
		{37, inPodSpec(withMode), ""},
		{34, `{"status":{"terminatingReplicas":1}}`, ""},
		{34, inPodSpec(`"nodeSelector":{"mode":"a"},"volumes":[{"secret":{"items":[{"mode":448}]}}]`), ""},
		{34, inPodSpec(`"volumes":{"emptyDir":{"mode":448}},"containers":"none","other":{"mode":1}`), ""},
	} {
		var value any
		if err := json.Unmarshal([]byte(test.body), &value); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, unknown := range Find(test.minor, deployment, value) {
			got = append(got, fmt.Sprintf("%s since %d", unknown.Path, unknown.Since))
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("1.%d, %s: found %q, want %q", test.minor, test.body, got, test.want)
		}
	}
}

func TestDisguiseRenamesOneKeyAndNothingElse(t *testing.T) {
	for body, renamed := range map[string]bool{
		inPodSpec(`"activeDeadlineSeconds":9007199254740993,"volumes":[{"emptyDir":{"mode":448}}]`): true,
		`[{"op":"add","path":"/spec/template/spec/volumes/0/emptyDir/mode","value":448}]`:           true,
		`[{"op":"add","path":"/spec/template/spec/volumes/-","value":{"emptyDir":{"mode":448}}}]`:   true,
		`[{"op":"add","path":"/metadata/labels/mode","value":"a"},{"path":"/no/such"},1]`:           false,
		inPodSpec(`"volumes":[{"emptyDir":{}}]`):                                                    false,
		`{"spec":`:                                                                                  false,
	} {
		switch got := string(Disguise(34, deployment, []byte(body))); {
		case !renamed && got != "":
			t.Errorf("%s became %s", body, got)
		case renamed && (strings.Count(got, "mode"+disguise) != 1 || Reveal(got) != body):
			t.Errorf("%s became %s", body, got)
		}
	}
}

func TestAllKnownAgreesWithUpstreamsConverter(t *testing.T) {
	for body, want := range map[string]bool{
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"labels":{"any":"key"}}}`: true,
		inPodSpec(`"volumes":[{"name":"a","emptyDir":{}}]`):                                true,
		inPodSpec(`"containers":[{"resources":{"limits":{"cpu":1}}}]`):                     true,
		`{"metadata":{"managedFields":[{"fieldsV1":{"f:spec":{}}}]}}`:                      true,
		`{"Spec":{}}`:     false,
		`{"TypeMeta":{}}`: false,
		inPodSpec(`"volumes":[{"name":"a"},{"emptyDirs":{}}]`):                              false,
		inPodSpec(`"ephemeralContainers":[{"name":"a","livenessProbe":{"exec":{"a":[]}}}]`): false,
	} {
		var value map[string]any
		if err := json.Unmarshal([]byte(body), &value); err != nil {
			t.Fatal(err)
		}
		upstream := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(value, &appsv1.Deployment{}, true)
		if got := AllKnown(deployment, value); got != want || got != (upstream == nil) {
			t.Errorf("%s: got %t, and upstream says %v", body, got, upstream)
		}
	}
}
