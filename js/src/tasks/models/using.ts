/** Releases the session once `use` has ended. */
export async function usingSession<Session extends { release(): Promise<void> }, Result>(
  opening: Promise<Session>,
  use: (session: Session) => Promise<Result>,
): Promise<Result> {
  const session = await opening;
  try {
    return await use(session);
  } finally {
    await session.release();
  }
}
