package input

import (
	"fmt"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/confine"
)

func TestReadOwnNamesTheFieldAndTheLine(t *testing.T) {
	type format struct {
		Header `json:",inline"`
		Vars   map[string]string `json:"vars"`
		Steps  []struct {
			Code  *int8    `json:"code"`
			Force bool     `json:"force"`
			Paths []string `json:"paths"`
		} `json:"steps"`
	}
	const header = "apiVersion: kubeverdict/v1\nkind: Test\n"
	for text, want := range map[string]string{
		header + "steps: [{code: 1}]":                 "<nil>",
		header + "steps:\n- code: 1\n- code: many":    "f:5: steps[1].code must be a whole number, not text",
		header + "steps:\n- code: 1000":               "f:4: steps[0].code is out of range, or holds a value of the wrong type",
		header + "steps:\n- paths: a":                 "f:4: steps[0].paths must be a list, not text",
		header + "steps:\n- force: {a: 1}":            "f:4: steps[0].force must be true or false, not a map",
		header + "steps: {code: 1}":                   "f:3: steps must be a list, not a map",
		header + "vars:\n  A: a\n  B: 1.5":            "f:5: vars.B must be text, not a decimal number; put it in quotes",
		header + "step: []":                           `f:3: unknown field "step"`,
		"apiVersion: kubeverdict/v1\nkind: {a: Test}": "f:2: this release reads `kind: Test` here, not a map",
		"kind: Test":              "f:1: this release reads `apiVersion: kubeverdict/v1` here, not nothing",
		header + "---\n" + header: "f:4: a Test is one document",
	} {
		file := File{Path: "f", From: confine.Fake(fakeDisk(map[string]string{"f": text}), false, "f")}
		if _, err := file.ReadOwn("Test", &format{}); fmt.Sprint(err) != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
