package suggest

import "testing"

func TestClosest(t *testing.T) {
	fields := []string{"name", "env", "envFrom", "image", "serviceAccountName"}
	for typed, want := range map[string]string{
		"nmae": "name", "envs": "env", "SERVICEACCOUNTNAME": "serviceAccountName", "cron": "", "id": "", "name": "",
	} {
		if got := Closest(typed, fields); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}
