package input

import (
	"strings"
	"testing"
)

func TestASlipInTheFirstKeysIsAFault(t *testing.T) {
	const rest = "metadata: {name: a}\n"
	for text, want := range map[string]string{
		"ApiVersion: v1\nKind: Pod\n" + rest:           `apiVersion not set, kind not set` + "\n" + `"ApiVersion" should be "apiVersion", and "Kind" should be "kind"`,
		"api_version: v1\nknid: Pod\n" + rest:          `"api_version" should be "apiVersion", and "knid" should be "kind"`,
		"APIVERSION: v1\nKIND: Pod\nMETADATA: {}\n":    "apiVersion not set",
		"\u200bapiVersion: v1\nKind: Pod\n" + rest:     `"\u200bapiVersion" should be`,
		"# a\n apiVersion: v1\nkind: Pod\n" + rest:     "kind not set\nthe first line is indented",
		"  kind: Pod\napiVersion: v1\n" + rest:         "apiVersion not set\nthe first line is indented",
		"apiVersion:v1\nkind:Pod\n":                    "invalid object to validate",
		"apiVersion = v1\nkind = Pod\n":                "invalid object to validate",
		"apiversion:v1\nkind: Pod\n" + rest:            "error converting YAML",
		"apiVersoin: v1\nkind: Pod\n" + rest + "\ta:b": "error converting YAML",
	} {
		manifest := Parse(File{Path: "f"}, []byte(text))
		if len(manifest.Items) != 1 || manifest.Items[0].Fault == nil || !strings.Contains(manifest.Items[0].Fault.Text(), want) {
			t.Errorf("%q: got %s %+v, want %q", text, manifest.Skip, manifest.Items, want)
		}
	}
}

func TestOtherFilesAreSkipped(t *testing.T) {
	for _, text := range []string{
		"kind: Deployment\nreplicas: 2\n",
		"web:\n  apiVersion: v1\n  kind: Pod\n  metadata: {}\n",
		"AWSTemplateFormatVersion: 2010-09-09\nMetadata: {}\nKind: a\n",
		"apiVersion: 1\ndatasources: []\nfind: a\n",
		"apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"- kind: a\n",
	} {
		if got := Parse(File{Path: "f"}, []byte(text)).Skip; got != skipNotObject {
			t.Errorf("%q is not skipped", text)
		}
	}
}

func TestAllThatATemplateRendersIsMeant(t *testing.T) {
	text := []byte("data: {a: b}\n")
	if items := ParseRendered("t.yaml", text, text); len(items) != 1 || items[0].Fault == nil {
		t.Errorf("got %+v, want one fault", items)
	}
}
