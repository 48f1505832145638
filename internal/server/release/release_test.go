package release

import (
	"strconv"
	"testing"
)

func TestTheNameOfARelease(t *testing.T) {
	oldest := "1." + strconv.Itoa(Oldest)
	for name, want := range map[string]int{
		"": Newest, Linked: Newest, oldest: Oldest, "v" + oldest + ".3": Oldest,
		"1." + strconv.Itoa(Oldest-1): 0, "1." + strconv.Itoa(Newest+1): 0, "2.35": 0, "latest": 0,
	} {
		if got, err := parse(name); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %d and the error %v, want %d", name, got, err, want)
		}
	}
}

func TestAProcessKeepsItsRelease(t *testing.T) {
	for _, test := range []struct {
		name  string
		gates map[string]bool
		works bool
	}{
		{"", nil, true},
		{Linked, nil, true},
		{"1." + strconv.Itoa(Oldest), nil, false},
		{"", map[string]bool{"AllAlpha": true}, false},
	} {
		if err := Select(test.name, test.gates); (err == nil) != test.works || Minor() != Newest {
			t.Errorf("%q with %v: got release %d and the error %v", test.name, test.gates, Minor(), err)
		}
	}
}
