package finding

import (
	"encoding/json"
	"testing"
)

func TestAFindingInWords(t *testing.T) {
	for _, test := range []struct {
		finding       Finding
		text, asError string
	}{
		{Finding{Message: "empty", Place: Place{File: "a.yaml"}}, "empty", "a.yaml: empty"},
		{Finding{Field: "spec", Message: "Required value", Place: Place{File: "a.yaml", Line: 3, Column: 1}}, "spec: Required value", "a.yaml:3: spec: Required value"},
		{Finding{Message: "unknown", Hint: "remove it", Place: Place{File: "a.yaml", Line: 3}}, "unknown\nremove it", "a.yaml:3: unknown"},
	} {
		if text, asError := test.finding.Text(), test.finding.Error(); text != test.text || asError != test.asError {
			t.Errorf("got %q and %q, want %q and %q", text, asError, test.text, test.asError)
		}
	}
}

func TestSeveritiesAreOrdered(t *testing.T) {
	if Error.Compare(Warning) <= 0 || Warning.Compare(Note) <= 0 || Note.Compare(Off) <= 0 || Warning.Compare(Error) >= 0 {
		t.Error("the order should be off, note, warning, error")
	}
}

func TestAssumptionsAreSentencesInJSON(t *testing.T) {
	got, err := json.Marshal([]Assumption{{Exists: Subject{Kind: "ServiceAccount", Namespace: "shop", Name: "web"}}, Assume("it is new")})
	if want := `["ServiceAccount shop/web exists","it is new"]`; err != nil || string(got) != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
