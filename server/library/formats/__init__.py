"""Reading what music files hold besides sound: tags, CUE sheets and MIDI notes."""
