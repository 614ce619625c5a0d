const player = new Audio();
for (const word of document.querySelectorAll("[data-sound]")) {
  word.addEventListener("click", () => {
    player.src = word.dataset.sound;
    player.play().catch(() => {}); // the next click may interrupt it
  });
}
