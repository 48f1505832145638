package lock

import (
	"os"
	"testing"
)

func TestOnlyTheDraftsOfEndedRunsAreRemoved(t *testing.T) {
	cache := Cache{t.TempDir()}
	endFirst := cache.BeginWriting()
	draft, err := cache.Draft()
	if err != nil {
		t.Fatal(err)
	}
	digest, err := cache.PutFile([]byte("kept"))
	if err != nil {
		t.Fatal(err)
	}

	cache.BeginWriting()()
	if _, err := os.Stat(draft); err != nil {
		t.Errorf("a second run took the draft of one that goes on: %v", err)
	}
	endFirst()
	cache.BeginWriting()()
	if _, err := os.Stat(draft); err == nil {
		t.Error("the draft of a run that has ended is still there")
	}
	if _, err := cache.load(Entry{Digest: digest}); err != nil {
		t.Errorf("stored content is gone: %v", err)
	}
}
