package input

import (
	"fmt"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

func TestRenderedFieldsAreFoundInTheTemplate(t *testing.T) {
	const source = `{{- if .Values.on }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "labels" . | nindent 4 }}
data:
  mode: fast
  {{ .Values.key }}: b
---
apiVersion: v1
kind: Secret
data:
  word: {{ default "hunter2" .Values.word }}
{{- end }}
`
	const rendered = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n  labels:\n    app: web\ndata:\n  mode: fast\n  word: b\n"
	item := ParseRendered("t.yaml", []byte(source), []byte(rendered))[0]
	for want, path := range map[string]objpath.Path{
		"t.yaml:5:3   name: {{ .Release.Name }}": objpath.Of("metadata", "name"),
		"t.yaml:6:3   labels:":                   objpath.Of("metadata", "labels", "app"),
		"t.yaml:9:3   mode: fast":                objpath.Of("data", "mode"),
		"t.yaml:15:3 ":                           objpath.Of("data", "word"),
	} {
		if place := item.Locate(path); fmt.Sprint(place, " ", place.Excerpt) != want {
			t.Errorf("%s: got %s %q, want %q", path, place, place.Excerpt, want)
		}
	}
}

func TestPositionsAreThoseOfTheFile(t *testing.T) {
	name := objpath.Of("metadata", "name")
	for text, want := range map[string]string{
		configMap("a") + "--- # next\n\n" + configMap("b"):                     "f:10:3",
		"\ufeff# a\r\napiVersion: v1\r\nkind: A\r\nmetadata:\r\n  name: a\r\n": "f:5:3",
		"{apiVersion: v1, kind: Ä, metadata: {name: a}}":                       "f:1:38",
		jsonConfigMap("a") + " " + jsonConfigMap("b"):                          "f:1:125",
		"apiVersion: v1\nkind: List\nitems:\n- {}\n- metadata:\n    name: b\n": "f:6:5",
	} {
		items := Parse(File{Path: "f"}, []byte(text)).Items
		if got := items[len(items)-1].Locate(name).String(); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestEmbeddedDocumentsKeepTheirLines(t *testing.T) {
	outer := Split("f", []byte("---\npatches:\n- patch: |\n    - op: add\n      value: 1\n"))[0]
	inner := outer.Embedded(objpath.Of("patches").Index(0).Key("patch"))[0]
	if place, exact := inner.Locate(objpath.Path{}.Index(0).Key("value")); place.String() != "f:5:7" || !exact {
		t.Errorf("got %s, want f:5:7", place)
	}
}
